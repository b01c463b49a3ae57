"""A plugin-based zoo of collaborative multi-agent segmentation pipelines.

The names below are the public API. Each is imported when first used, so `import zoo_core` is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from zoo_core.errors import InputError, UsageError, ZooError

if TYPE_CHECKING:
    from zoo_core.authoring.checks import checks_for
    from zoo_core.authoring.report import check_plugin
    from zoo_core.authoring.scaffold import new_plugin
    from zoo_core.catalogue import describe_pipeline, list_pipelines
    from zoo_core.cohorts.running import run, run_each, run_example
    from zoo_core.comparing import compare
    from zoo_core.evaluation.scoring import evaluate
    from zoo_core.hub.sharing import pull, push
    from zoo_core.imaging.reading import read_scan
    from zoo_core.imaging.volume import Scan, Volume
    from zoo_core.longitudinal import change
    from zoo_core.measuring import measure
    from zoo_core.pipeline import Pipeline, load_pipeline
    from zoo_core.plugins import list_plugins
    from zoo_core.registry import using_registry
    from zoo_core.training.run import train

_MODULES = {
    "Pipeline": "pipeline",
    "Scan": "imaging.volume",
    "Volume": "imaging.volume",
    "compare": "comparing",
    "describe_pipeline": "catalogue",
    "evaluate": "evaluation.scoring",
    "list_pipelines": "catalogue",
    "list_plugins": "plugins",
    "load_pipeline": "pipeline",
    "checks_for": "authoring.checks",
    "check_plugin": "authoring.report",
    "new_plugin": "authoring.scaffold",
    "pull": "hub.sharing",
    "push": "hub.sharing",
    "measure": "measuring",
    "change": "longitudinal",
    "run_each": "cohorts.running",
    "read_scan": "imaging.reading",
    "run": "cohorts.running",
    "run_example": "cohorts.running",
    "train": "training.run",
    "using_registry": "registry",
}
__all__ = [
    "InputError",
    "Pipeline",
    "Scan",
    "UsageError",
    "Volume",
    "ZooError",
    "change",
    "check_plugin",
    "checks_for",
    "compare",
    "describe_pipeline",
    "evaluate",
    "list_pipelines",
    "list_plugins",
    "load_pipeline",
    "measure",
    "new_plugin",
    "pull",
    "push",
    "read_scan",
    "run",
    "run_each",
    "run_example",
    "train",
    "using_registry",
]
__version__ = "0.1.0"

DEFAULT_PIPELINE = "collab-knee"
DEFAULT_OUTPUT = "zoo-results"


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
