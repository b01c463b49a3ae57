"""The limits of the verdict. They depend on the weights, so they are options of the analysis."""

from typing import Annotated

from pydantic import AfterValidator, Field

from zoo_core.interfaces import Options

_FIGURES = ("localizer_confidence", "agent_confidence", "agreement")


def _of_known_figures(limits: dict[str, float]) -> dict[str, float]:
    if unknown := [key for key in limits if key not in _FIGURES]:
        raise ValueError(f"unknown figure {unknown[0]!r}; choose from: {', '.join(_FIGURES)}")
    return limits


ByFigure = Annotated[dict[str, Annotated[float, Field(ge=0, le=1)]], AfterValidator(_of_known_figures)]


class Limits(Options):
    """The defaults fit `compact-knee` and the pipelines like it."""

    doubtful_below: ByFigure = Field(
        {"localizer_confidence": 0.88, "agent_confidence": 0.78, "agreement": 0.91}
    )
    rejected_below: ByFigure = Field(
        {"localizer_confidence": 0.86, "agent_confidence": 0.72, "agreement": 0.88}
    )
    thin_slices_rejected_if_all_below: ByFigure = Field({"agent_confidence": 0.80, "agreement": 0.91})
    """Severe disease lowers the agreement, and thick slices lower both. In thin ones, a bad image does."""
