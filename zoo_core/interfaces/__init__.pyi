from .analysis import AnalysisPlugin
from .data import Dataset, DatasetPlugin, Scene
from .items import Item
from .kinds import KINDS
from .networks import BackbonePlugin, DiscriminatorPlugin, FuserPlugin, LocalizerPlugin, SkipPlugin, Task
from .plugin import INTERFACE_VERSION, Options, Plugin
from .values import (
    AgentOutput,
    Figures,
    Findings,
    Probabilities,
    Quantity,
    Reference,
    Sample,
    Segmentation,
    Structure,
    Surface,
    confidence,
)

__all__ = [
    "INTERFACE_VERSION",
    "KINDS",
    "AgentOutput",
    "AnalysisPlugin",
    "BackbonePlugin",
    "Dataset",
    "DatasetPlugin",
    "DiscriminatorPlugin",
    "Figures",
    "Findings",
    "FuserPlugin",
    "Item",
    "LocalizerPlugin",
    "Options",
    "Plugin",
    "Probabilities",
    "Quantity",
    "Reference",
    "Sample",
    "Scene",
    "Segmentation",
    "SkipPlugin",
    "Structure",
    "Surface",
    "Task",
    "confidence",
]
