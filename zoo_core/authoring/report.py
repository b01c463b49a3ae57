"""`zoo check`: run a plugin's checks, and measure what it costs."""

import time
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import _pytree
from torch.utils._python_dispatch import TorchDispatchMode

from zoo_core.authoring import NETWORK_KINDS
from zoo_core.authoring.checks import Check, checks_for
from zoo_core.authoring.subjects import subject_of
from zoo_core.base.defaults import DEFAULT_PIPELINE
from zoo_core.base.errors import UsageError, described, one_line
from zoo_core.base.settings import validate
from zoo_core.inference.runtime import channels_last, fold_norms
from zoo_core.interfaces.plugin import Plugin
from zoo_core.registry import config, plugins
from zoo_core.registry.entries import current


@dataclass(frozen=True)
class Verdict:
    check: str
    passed: bool
    remark: str | None


@dataclass(frozen=True)
class Cost:
    """What one forward pass costs on the CPU, in float32."""

    parameters: int
    roi: tuple[int, ...]
    seconds: float
    peak_megabytes: float


@dataclass(frozen=True)
class CheckReport:
    """What `check_plugin` has found.

    Examples:
        >>> from zoo_core import check_plugin
        >>> report = check_plugin("roi", roi=(8, 8, 8))
        >>> report.verdicts[1]
        Verdict(check='shapes', passed=True, remark=None)
        >>> report.cost.parameters
        0
    """

    kind: str
    """The plugin's kind."""
    name: str
    """The plugin's name."""
    verdicts: list[Verdict]
    """For each check its name (`check`), whether it `passed`, and a `remark` or None."""
    cost: Cost | None
    """The `parameters`, `seconds` and `peak_megabytes` of one pass over `roi`. None if a check has failed."""


def check_plugin(
    name: str, options: Mapping[str, Any] | None = None, roi: tuple[int, ...] | None = None
) -> CheckReport:
    """Check an installed network plugin against its contract and measure its cost, like `zoo check`.

    Args:
        name: The plugin's name, or `KIND:NAME` if several kinds have that name.
        options: The plugin's options. The default is its own defaults.
        roi: The size in voxels on which the cost is measured. The default is the smallest ROI of the default
            pipeline.

    Returns:
        A verdict for each check, and the cost. A failed check raises nothing.

    Raises:
        UsageError: If no network plugin has that name, or an option is wrong.

    Examples:
        >>> from zoo_core import check_plugin
        >>> report = check_plugin("fuser:roi", roi=(8, 8, 8))
        >>> report.kind, all(verdict.passed for verdict in report.verdicts)
        ('fuser', True)
    """
    kind, name = _identified(name)
    component: config.Component[Any] = validate(
        getattr(config, kind.title()), {"name": name, "options": options}, name
    )
    plugin = component.plugin
    verdicts = [_verdict(check) for check in checks_for(plugin)]
    sizes = [agent.roi for agent in current().entry(DEFAULT_PIPELINE).config.agents.values()]
    roi = roi or min(sizes, key=lambda size: torch.Size(size).numel())
    return CheckReport(kind, name, verdicts, _cost(plugin, roi) if all(v.passed for v in verdicts) else None)


def _identified(text: str) -> tuple[str, str]:
    wanted, _, name = text.rpartition(":")
    known = [(kind, info.name) for kind in NETWORK_KINDS for info in plugins.installed(kind)]
    kinds = list(dict.fromkeys(kind for kind, other in known if other == name and wanted in ("", kind)))
    if not kinds:
        raise UsageError(
            f"no network plugin is named {text!r}; choose from: {', '.join(n for _, n in known)}"
        )
    if len(kinds) > 1:
        raise UsageError(f"several plugins have that name; say {' or '.join(f'{k}:{name}' for k in kinds)}")
    return kinds[0], name


def _verdict(check: Check) -> Verdict:
    try:
        return Verdict(check.name, True, check())
    except Exception as error:  # a plugin under test may fail in any way
        return Verdict(
            check.name, False, one_line(error) if type(error) is AssertionError else described(error)
        )


class _TensorMemory(TorchDispatchMode):
    """The most bytes that the tensors made inside the block held at one time."""

    def __init__(self) -> None:
        super().__init__()
        self.peak = 0
        self._alive: dict[int, int] = {}

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        for storage in (
            t.untyped_storage() for t in _pytree.tree_leaves(result) if isinstance(t, torch.Tensor)
        ):
            if storage.data_ptr() not in self._alive:
                self._alive[storage.data_ptr()] = storage.nbytes()
                weakref.finalize(storage, self._alive.pop, storage.data_ptr(), None)
        self.peak = max(self.peak, sum(self._alive.values()))
        return result


@torch.no_grad()
def _cost(plugin: Plugin, roi: tuple[int, ...]) -> Cost:
    subject = subject_of(plugin, outputs=1)
    network, inputs = subject.build(), subject.inputs(1, roi)
    parameters = sum(parameter.numel() for parameter in network.parameters())
    network = channels_last(fold_norms(network))
    with _TensorMemory() as memory:  # which also warms it up
        subject.call(network, inputs)
    start = time.perf_counter()
    subject.call(network, inputs)
    return Cost(parameters, tuple(roi), round(time.perf_counter() - start, 3), round(memory.peak / 1e6, 1))
