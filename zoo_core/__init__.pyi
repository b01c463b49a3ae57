from .authoring.checks import Check, checks_for
from .authoring.report import CheckReport, check_plugin
from .authoring.scaffold import new_plugin
from .base.defaults import DEFAULT_OUTPUT, DEFAULT_PIPELINE
from .base.errors import BadCases, InputError, UsageError, WrongType, ZooError, one_line
from .cohorts.longitudinal import change
from .cohorts.measuring import measure
from .cohorts.running import run, run_each, run_example
from .evaluation.scoring import Evaluation, evaluate
from .imaging.reading import read_scan
from .imaging.scan import Scan
from .imaging.volume import Volume
from .inference.pipeline import Pipeline, load_pipeline
from .inference.predictor import NetworkPredictor, Predictor
from .interfaces.values import Findings, Segmentation
from .registry.entries import using_registry
from .registry.plugins import PluginInfo, list_plugins
from .registry.schemes import find_scheme
from .results.cohort import to_pandas
from .results.record import Result
from .store.catalogue import describe_pipeline, list_pipelines
from .store.hub import talking_to_hub
from .store.sharing import Published, pull, push
from .training.comparing import ComparisonResult, compare
from .training.run import train

__all__ = [
    "DEFAULT_OUTPUT",
    "DEFAULT_PIPELINE",
    "BadCases",
    "Check",
    "CheckReport",
    "ComparisonResult",
    "Evaluation",
    "Findings",
    "InputError",
    "NetworkPredictor",
    "Pipeline",
    "PluginInfo",
    "Predictor",
    "Published",
    "Result",
    "Scan",
    "Segmentation",
    "UsageError",
    "Volume",
    "WrongType",
    "ZooError",
    "change",
    "check_plugin",
    "checks_for",
    "compare",
    "describe_pipeline",
    "evaluate",
    "find_scheme",
    "list_pipelines",
    "list_plugins",
    "load_pipeline",
    "measure",
    "new_plugin",
    "one_line",
    "pull",
    "push",
    "read_scan",
    "run",
    "run_each",
    "run_example",
    "talking_to_hub",
    "to_pandas",
    "train",
    "using_registry",
]

__version__: str
