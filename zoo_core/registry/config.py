"""The schema of a pipeline. docs/registry.md describes each key."""

import math
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from zoo_core.base.errors import UsageError
from zoo_core.base.settings import Settings
from zoo_core.interfaces.analysis import AnalysisPlugin
from zoo_core.interfaces.data import DatasetPlugin
from zoo_core.interfaces.networks import (
    BackbonePlugin,
    DiscriminatorPlugin,
    FuserPlugin,
    LocalizerPlugin,
    SkipPlugin,
)
from zoo_core.registry.components import Component

MAX_NETWORK_VOXELS = 128_000_000
"""The most that a network is shown at once."""


def _showable(size: tuple[int, ...]) -> tuple[int, ...]:
    if math.prod(size) > MAX_NETWORK_VOXELS:
        raise ValueError(f"{'×'.join(map(str, size))} is over the limit of {MAX_NETWORK_VOXELS:,} voxels")
    return size


Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")]
Spacing = tuple[PositiveFloat, PositiveFloat, PositiveFloat]
Size = Annotated[tuple[PositiveInt, PositiveInt, PositiveInt], AfterValidator(_showable)]
Fraction = Annotated[float, Field(ge=0, le=1)]


class Localizer(Component[LocalizerPlugin]):
    kind = "localizer"


class Backbone(Component[BackbonePlugin]):
    kind = "backbone"


class Skip(Component[SkipPlugin]):
    kind = "skip"


class Fuser(Component[FuserPlugin]):
    kind = "fuser"


class Discriminator(Component[DiscriminatorPlugin]):
    kind = "discriminator"


class Data(Component[DatasetPlugin]):
    kind = "dataset"


class Analysis(Component[AnalysisPlugin]):
    kind = "analysis"


class JointAxes(Settings):
    at: Name
    below: Name
    above: Name
    radius_mm: PositiveFloat = 45.0
    max_degrees: PositiveFloat = 22.0


class Grids(Settings):
    spacing_mm: Spacing
    coarse_spacing_mm: Spacing
    slice_axis: Literal[0, 1, 2] = 0
    max_tilt_degrees: NonNegativeFloat = 15.0
    extent_mm: tuple[PositiveFloat, PositiveFloat] = (10.0, 600.0)
    joint_axes: JointAxes | None = None


class Agent(Settings):
    label: Annotated[int, Field(ge=1, le=255)]
    roi: Size
    lies_on: Name | None = None
    faces: Name | None = None
    further: tuple[Name, ...] = ()


class Placement(Settings):
    threshold: Annotated[float, Field(gt=0, lt=1)] = 0.25
    margin_mm: NonNegativeFloat = 3.0
    reach_mm: PositiveFloat = 8.0
    align: Size = (1, 1, 1)
    trim_mm: NonNegativeFloat | None = None
    localizer_weight: NonNegativeFloat = 0.0
    min_context_mm3: NonNegativeFloat = 0.0
    min_piece_mm3: NonNegativeFloat = 0.0
    max_cut_mm2: NonNegativeFloat = 0.0
    max_roi_outside: Fraction = 1.0


class Optimizer(Settings):
    method: Literal["adam", "muon", "sgd"] = "adam"
    lr: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 0.0


class EpochDecay(Settings):
    factor: Fraction
    every_epochs: PositiveInt


class StageSettings(Settings):
    steps: NonNegativeInt = 0
    batch: PositiveInt = 1
    patch: Size | None = None
    optimizer: Optimizer = Field(default_factory=Optimizer)
    epoch_decay: EpochDecay | None = None
    dice_weight: NonNegativeFloat = 0.0
    freeze_norms_after: Fraction = 1.0
    time_share: PositiveFloat = 1.0
    validation_samples: NonNegativeInt = 48


class PatchStageSettings(StageSettings):
    replayed: NonNegativeInt = 0
    replay_pool: PositiveInt | None = None

    @model_validator(mode="after")
    def _some_are_fresh(self) -> Self:
        if self.replayed >= self.batch:
            raise ValueError(f"replayed ({self.replayed}) must be less than batch ({self.batch})")
        return self


class JointStageSettings(StageSettings):
    adversarial_weight: NonNegativeFloat = 1.0
    discriminator_optimizer: Optimizer = Field(default_factory=Optimizer)
    hard_masks: bool = False


class Training(Settings):
    data: Data | None = None
    mix: Data | None = None
    mix_share: Annotated[float, Field(gt=0, lt=1)] = 0.3
    derive_rois: bool = False
    minutes: PositiveFloat | None = None
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    validations: PositiveInt = 8
    seed: NonNegativeInt = 0
    mirror_axis: Literal[0, 1, 2] | None = None
    localizer: PatchStageSettings = Field(default_factory=PatchStageSettings)
    shared: PatchStageSettings = Field(default_factory=PatchStageSettings)
    agents: PatchStageSettings = Field(default_factory=PatchStageSettings)
    joint: JointStageSettings = Field(default_factory=JointStageSettings)
    fine_tuning: dict[Literal["localizer", "shared", "agents", "joint"], dict[str, Any]] = Field(
        default_factory=dict
    )
    checkpoint_seconds: NonNegativeFloat = 60.0
    store_as: Literal["float32", "float16"] = "float32"


class PipelineConfig(Settings):
    description: str = ""
    scheme: Name
    grid: Grids
    agents: Annotated[dict[Name, Agent], Field(min_length=1)]
    context: tuple[Name, ...] = ()
    placement: Placement = Field(default_factory=Placement)
    scaling: Literal["percentiles", "anchored"] = "percentiles"
    localizer: Localizer
    backbone: Backbone | None = None
    skip: Skip | None = None
    fuser: Fuser | None = None
    discriminator: Discriminator | None = None
    analysis: Analysis | None = None
    further_analyses: tuple[Analysis, ...] = ()
    example: Data | None = None
    training: Training = Field(default_factory=Training)

    @property
    def structures(self) -> tuple[str, ...]:
        """The localizer's classes after the background."""
        return (*self.agents, *self.context)

    def outputs_of(self, agent: str) -> tuple[str, ...]:
        """The structures that an agent labels, its own first."""
        return (agent, *self.agents[agent].further)

    @property
    def fine_structures(self) -> tuple[str, ...]:
        """All that any agent labels, the agents' own first."""
        further = (name for agent in self.agents.values() for name in agent.further)
        return (*self.agents, *dict.fromkeys(further))

    @property
    def dataset(self) -> DatasetPlugin:
        if self.training.data is None:
            raise UsageError("this pipeline names no data set to read; set training.data")
        return self.training.data.plugin

    def structure_named(self, label: str) -> str | None:
        """The structure that another program's name stands for, `background`, or None if that is unclear."""
        if label.lower() in self.structures:
            return label.lower()
        meaning = self.training.data.plugin.structure_named(label) if self.training.data else None
        return meaning if meaning in (*self.structures, "background") else None

    def components(self) -> Iterator[Component[Any]]:
        values = (
            *(value for _, value in self),
            *self.further_analyses,
            self.training.data,
            self.training.mix,
        )
        return (value for value in values if isinstance(value, Component))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(set(self.structures)) < len(self.structures):
            raise ValueError("context: a name stands twice among agents and context")
        if len({agent.label for agent in self.agents.values()}) < len(self.agents):
            raise ValueError("agents: two agents have the same label")
        for name, agent in self.agents.items():
            for key, anchor in (("lies_on", agent.lies_on), ("faces", agent.faces)):
                if anchor not in (None, *self.context):
                    choices = ", ".join(self.context)
                    raise ValueError(f"agents.{name}.{key}: {anchor!r} is unknown; choose from: {choices}")
            if len({*self.agents, *agent.further}) < len(self.agents) + len(agent.further):
                raise ValueError(f"agents.{name}.further: a name stands twice, or is that of an agent")
        if self.backbone and not (self.skip and self.fuser):
            raise ValueError("backbone: agents need a skip and a fuser as well")
        return self
