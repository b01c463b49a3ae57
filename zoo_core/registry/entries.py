"""Registry files: named pipelines, which may extend one another, and where their weights are."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata, resources
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from zoo_core.base.environment import variable_set
from zoo_core.base.errors import UsageError, described
from zoo_core.base.settings import Settings, validate
from zoo_core.registry.config import Name, PipelineConfig
from zoo_core.registry.overrides import merge, parse_yaml

ENVIRONMENT = "ZOO_REGISTRY"
Title = Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w.-]*$")]


class Weights(Settings):
    """A pipeline folder, pinned by the hash of its config file: in a package, on disk, or on the Hub."""

    package: str | None = None
    folder: str | None = None
    hub: str | None = None
    revision: Annotated[str, Field(pattern="^[0-9a-f]{40}$")] | None = None
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        given = {key for key, value in self if value} - {"sha256"}
        if given not in ({"package", "folder"}, {"folder"}, {"hub", "revision"}):
            raise ValueError(
                "give a folder, a package and a folder in it, or a hub repository and its revision"
            )
        return self


class Comparison(Settings):
    arms: Annotated[dict[Title, str], Field(min_length=1)]
    baseline: str
    rivals: dict[Title, str] = Field(default_factory=dict)
    set: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _baseline_is_an_arm(self) -> Self:
        if self.baseline not in self.arms:
            raise ValueError(f"baseline: {self.baseline!r} is unknown; choose from: {', '.join(self.arms)}")
        return self


class _File(Settings):
    version: Literal[1]
    pipelines: dict[Title, dict[str, Any]] = Field(default_factory=dict)
    schemes: dict[Title, dict[Name, NonNegativeInt | tuple[NonNegativeInt, ...]]] = Field(
        default_factory=dict
    )
    comparisons: dict[Title, Comparison] = Field(default_factory=dict)


@dataclass(frozen=True)
class RegistryFile:
    title: str
    path: Path
    content: _File

    @classmethod
    def read(cls, path: Path, title: str) -> "RegistryFile":
        try:
            return cls(title, path, validate(_File, parse_yaml(path.read_bytes(), title) or {}, title))
        except OSError as error:
            raise UsageError(f"{title}: {error.strerror}") from None


@dataclass(frozen=True)
class Entry:
    name: str
    config: PipelineConfig
    weights: Weights | None
    source: RegistryFile
    stated: dict[str, Any]
    """The settings that its own file gives it, without those that it inherits from other files."""
    inherits_from_other_files: bool


class Registry:
    """Several files as one. `broken` has the error of each package whose file cannot be read."""

    def __init__(self, sources: Sequence[RegistryFile], broken: dict[str, str] | None = None) -> None:
        self._sources, self.broken = sources, broken or {}

    def names(self, section: str = "pipelines") -> list[str]:
        return list(
            dict.fromkeys(name for source in self._sources for name in getattr(source.content, section))
        )

    def _source_of(self, section: str, name: str, where: str = "") -> RegistryFile:
        claims = [source for source in self._sources if name in getattr(source.content, section)]
        noun = section.removesuffix("s")
        if not claims:
            raise UsageError(
                f"{where}no {noun} is named {name!r}; choose from: {', '.join(self.names(section))}"
            )
        if len(claims) > 1:
            raise UsageError(f"{' and '.join(s.title for s in claims)} both define the {noun} {name!r}")
        return claims[0]

    def scheme(self, name: str) -> list[tuple[str, int]]:
        groups = self._source_of("schemes", name).content.schemes[name].items()
        return [
            (key, value) for key, group in groups for value in ([group] if isinstance(group, int) else group)
        ]

    def comparison(self, name: str) -> Comparison:
        return self._source_of("comparisons", name).content.comparisons[name]

    def entry(self, name: str) -> Entry:
        source = self._source_of("pipelines", name)
        weights, where = source.content.pipelines[name].get("weights"), f"{source.title}: pipelines.{name}"
        settings, stated = self._inherited(name, (), ""), self._inherited(name, (), "", within=source)
        return Entry(
            name,
            validate(PipelineConfig, settings, where),
            None if weights is None else validate(Weights, weights, f"{where}.weights"),
            source,
            stated,
            stated != settings,
        )

    def configs(self) -> Iterator[PipelineConfig]:
        """Yield the settings of each pipeline whose entry is valid."""
        for name in self.names():
            with suppress(UsageError):
                yield self.entry(name).config

    def _inherited(
        self, name: str, children: tuple[str, ...], where: str, within: RegistryFile | None = None
    ) -> dict[str, Any]:
        source = self._source_of("pipelines", name, where)
        if within and source is not within:
            return {}
        if name in children:
            raise UsageError(f"{where}{name!r} would extend itself")
        own = {key: value for key, value in source.content.pipelines[name].items() if key != "weights"}
        parent, where = own.pop("extends", None), f"{source.title}: pipelines.{name}.extends: "
        return (
            own
            if parent is None
            else merge(self._inherited(str(parent), (*children, name), where, within), own)
        )


@cache
def _installed() -> tuple[list[RegistryFile], dict[str, str]]:
    """zoo's own file, inside the package or one folder up in a checkout; then those of other packages."""
    packaged = Path(__file__).parent.with_name("registry.yaml")
    sources = [
        RegistryFile.read(packaged if packaged.exists() else packaged.parents[1] / packaged.name, "zoo")
    ]
    broken = {}
    for point in sorted(metadata.entry_points(group="zoo.registry"), key=lambda point: point.name):
        title = point.dist.name if point.dist else point.name
        try:
            sources.append(RegistryFile.read(Path(str(resources.files(point.module)), packaged.name), title))
        except Exception as error:  # importing a stranger's package can fail in any way
            broken[title] = described(error)
    return sources, broken


def current() -> Registry:
    """The installed registries, and the user's own files that ZOO_REGISTRY names."""
    sources, broken = _installed()
    own = dict.fromkeys(filter(None, os.environ.get(ENVIRONMENT, "").split(os.pathsep)))
    return Registry([*sources, *(RegistryFile.read(Path(path), Path(path).name) for path in own)], broken)


@contextmanager
def using_registry(*paths: str | os.PathLike[str]) -> Iterator[None]:
    """Add your own registry files for the length of a `with` block.

    It sets the variable `ZOO_REGISTRY`, so the files also hold in other threads and in the processes that the
    block starts.

    Args:
        *paths: YAML files that define pipelines, schemes or comparisons.

    Examples:
        >>> from zoo_core import describe_pipeline, using_registry
        >>> with using_registry("my-registry.yaml"):
        ...     print(describe_pipeline("blobs")["pipeline"]["description"])
        A toy localizer that finds one blob
    """
    files = filter(None, [os.environ.get(ENVIRONMENT), *map(os.path.abspath, paths)])
    with variable_set(ENVIRONMENT, os.pathsep.join(files)):
        yield
