"""The contracts of the network plugins, as checks. Each raises an AssertionError that says what is wrong."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import safetensors.torch
import torch
from torch import Tensor, nn

from zoo_core.authoring.subjects import AGENTS, Subject, installed_with_defaults, subject_of
from zoo_core.base.errors import UsageError
from zoo_core.imaging.geometry import Box
from zoo_core.inference.networks import take_over
from zoo_core.inference.runtime import autocast, channels_last, fold_norms
from zoo_core.interfaces.networks import BackbonePlugin, SkipPlugin
from zoo_core.interfaces.plugin import INTERFACE_VERSION, Plugin
from zoo_core.interfaces.values import AgentOutput
from zoo_core.store.weights import serialised

_EVEN, _ODD = (16, 32, 32), ((9, 21, 18), (17, 11, 35))


@dataclass(frozen=True)
class Check:
    """One runnable check of a plugin's contract. `checks_for` makes them.

    Calling it raises an `AssertionError`, or the plugin's own error, if the check fails. Otherwise it returns
    None or a remark, such as the reason why a pairing is declined. It runs with a fixed torch seed.

    Examples:
        >>> from zoo_core import Check
        >>> check = Check("is quick", lambda: "took no time")
        >>> print(check, "-", check())
        is quick - took no time
    """

    name: str
    """What it checks, in a few words."""
    run: Callable[[], str | None]
    """The function that does the checking."""

    def __str__(self) -> str:
        return self.name

    def __call__(self) -> str | None:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            return self.run()


def checks_for(plugin: Plugin) -> list[Check]:
    """List the checks of a network plugin's contract, for `zoo check` or `pytest.mark.parametrize`.

    Args:
        plugin: A localizer, backbone, skip, fuser or discriminator plugin with its options. It need not be
            installed.

    Returns:
        The checks, which have not run yet.

    Raises:
        UsageError: If the plugin is of another kind.

    Examples:
        >>> import torch
        >>> from zoo_core import checks_for
        >>> from zoo_core.interfaces import LocalizerPlugin
        >>> class OneLayer(LocalizerPlugin):
        ...     interface_version = 1
        ...
        ...     def build(self, task):
        ...         return torch.nn.Conv3d(task.in_channels, task.out_channels, 1)
        >>> for check in checks_for(OneLayer())[:4]:
        ...     print(f"{check}: {check() or 'ok'}")
        interface version: ok
        shapes: ok
        odd sizes: ok
        gradients: ok
    """
    subject = subject_of(plugin)
    general = [shapes, odd_sizes, gradients, determinism, save_and_load, bfloat16, fast_path]
    own = [distribution, boxes] if subject.kind == "fuser" else []
    checks = [Check("interface version", partial(_interface_version, plugin))]
    checks += [Check(check.__name__.replace("_", " "), partial(check, subject)) for check in (*general, *own)]
    if isinstance(plugin, BackbonePlugin):
        checks.append(Check("shared start", partial(_shared_start, plugin)))
        skips = installed_with_defaults("skip").items()
        checks += [Check(f"with the skip {name}", partial(_pairing, plugin, skip)) for name, skip in skips]
    if isinstance(plugin, SkipPlugin):
        backbones = installed_with_defaults("backbone").items()
        checks += [
            Check(f"in the backbone {name}", partial(_pairing, net, plugin)) for name, net in backbones
        ]
    return checks


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise AssertionError(problem)


def _alike(one: Tensor, other: Tensor, share: float) -> bool:
    return bool((one.float() - other).abs().max() <= share * other.abs().max() + 1e-6)


def _answer(subject: Subject, network: nn.Module, batch: int = 2, shape: tuple[int, ...] = _EVEN) -> Tensor:
    output, expected = subject.call(network, subject.inputs(batch, shape)), subject.expected(batch, shape)
    _require(isinstance(output, Tensor), f"it returns a {type(output).__name__}, not a tensor")
    _require(
        output.shape == expected, f"for inputs of size {shape} it gives {tuple(output.shape)}, not {expected}"
    )
    _require(output.isfinite().all(), "its output is not finite")
    return output


def _used(subject: Subject) -> nn.Module:
    """Build the network in eval mode, with weights and running statistics moved off their initial values."""
    network = subject.build().train()
    with torch.no_grad():
        for parameter in network.parameters():
            parameter.add_(0.01 * torch.randn_like(parameter))
        _answer(subject, network)
    return network.eval()


def _interface_version(plugin: Plugin) -> None:
    stated = getattr(plugin, "interface_version", None)
    _require(stated == INTERFACE_VERSION, f"it states interface_version {stated}, not {INTERFACE_VERSION}")


@torch.no_grad()
def shapes(subject: Subject) -> None:
    network = subject.build().eval()
    for batch in (1, 2):
        _answer(subject, network, batch)


@torch.no_grad()
def odd_sizes(subject: Subject) -> None:
    network = subject.build().eval()
    for shape in _ODD:
        _answer(subject, network, 1, shape)


def gradients(subject: Subject) -> None:
    network = _used(subject).train()
    inputs = [part.requires_grad_() for part in subject.inputs(2, _EVEN)]
    output = subject.call(network, inputs)
    _require(output.requires_grad, "no gradient can pass through it")
    (output * torch.randn_like(output)).sum().backward()
    learning = {name: parameter for name, parameter in network.named_parameters() if parameter.requires_grad}
    for name, parameter in learning.items():
        _require(parameter.grad is not None, f"the parameter {name} gets no gradient")
        _require(
            parameter.grad is None or parameter.grad.isfinite().all(), f"the gradient of {name} is not finite"
        )
    # The agents learn through all of a fuser's inputs, and through the discriminator's last: the mask.
    needed = {"fuser": inputs, "discriminator": inputs[-1:], "skip": inputs[-1:]}.get(subject.kind, [])
    _require(
        all(part.grad is not None and part.grad.any() for part in needed), "no gradient reaches its input"
    )
    _require(needed or learning, "it has no parameter to learn")


@torch.no_grad()
def determinism(subject: Subject) -> None:
    network, inputs = _used(subject), subject.inputs(2, _EVEN)
    first = _answer(subject, network)
    _require(torch.equal(first, _answer(subject, network)), "in eval mode, two calls give different outputs")
    alone = subject.call(network, [part[:1] for part in inputs])
    _require(
        _alike(alone, first[:1], 1e-3), "in eval mode, a sample's output depends on the rest of its batch"
    )


@torch.no_grad()
def save_and_load(subject: Subject) -> None:
    network, other = _used(subject), subject.build().eval()
    other.load_state_dict(safetensors.torch.load(serialised(network)))
    same = _alike(_answer(subject, other), _answer(subject, network), 1e-5)
    _require(same, "built again and given its saved weights, it answers otherwise: some state is not saved")


@torch.no_grad()
def bfloat16(subject: Subject) -> None:
    network = _used(subject)
    exact = _answer(subject, network, 1, _ODD[0])
    with autocast(torch.device("cpu"), torch.bfloat16):
        mixed = _answer(subject, network, 1, _ODD[0])
    near = (mixed - exact).abs().mean() <= 0.1 * exact.abs().mean() + 0.01
    _require(near, "in bfloat16, its output differs from that in float32 by more than a tenth")


@torch.no_grad()
def fast_path(subject: Subject) -> None:
    network = _used(subject)
    plain = _answer(subject, network)
    fast = _answer(subject, channels_last(fold_norms(network)))
    _require(_alike(fast, plain, 1e-3), "with its norms folded and channels last, it answers otherwise")


def _require_distribution(fused: Tensor, when: str) -> None:
    sums = fused.sum(dim=1)
    is_one = (fused >= 0).all() and torch.allclose(sums, torch.ones_like(sums), atol=1e-4)
    _require(is_one, f"{when}, its channels are not probabilities that sum to one")


@torch.no_grad()
def distribution(subject: Subject) -> None:
    network = _used(subject)
    _require_distribution(_answer(subject, network), "where the agents' boxes overlap")
    extreme = [(part - 0.5).sign() * 1e3 for part in subject.inputs(1, _ODD[0])]
    _require_distribution(subject.call(network, extreme), "for very large logits")
    _require_distribution(network([None] * AGENTS, _ODD[0]), "without any agent")


@torch.no_grad()
def boxes(subject: Subject) -> None:
    """One box reaches out of the volume, one agent is absent, and part of the volume is in no box."""
    places = [Box((-2, 0, 0), (3, 8, 8)), None, Box((5, 0, 0), (7, 8, 8))]
    outputs = [box and AgentOutput(torch.full((1, 1, *box.shape), 9.0), box) for box in places]
    fused = _used(subject)(outputs, (9, 8, 8))
    _require(
        fused.shape == (1, 1 + AGENTS, 9, 8, 8), f"its output is {tuple(fused.shape)}, not the volume's size"
    )
    _require_distribution(fused, "with an absent agent")
    winners = fused[0, :, :, 4, 4].argmax(dim=0).tolist()
    _require(winners == [1, 1, 1, 0, 0, 3, 3, 0, 0], "a sure agent does not win exactly in its own box")


@torch.no_grad()
def _shared_start(plugin: BackbonePlugin) -> str | None:
    shared, single = subject_of(plugin, AGENTS), subject_of(plugin, 1)
    network, agents = _used(shared), [single.build().eval() for _ in range(AGENTS)]
    try:
        outputs = [f"output {number}" for number in range(AGENTS)]
        for output, agent in zip(outputs, agents, strict=True):
            take_over(network, outputs, agent, [output])
    except UsageError as error:
        return str(error)
    apart = torch.cat([_answer(single, agent) for agent in agents], dim=1)
    same = _alike(apart, _answer(shared, network), 1e-3)
    _require(same, "given their parts of a network with several outputs, agents do not answer as it does")
    return None


def _pairing(backbone: BackbonePlugin, skip: SkipPlugin) -> str | None:
    subject = subject_of(backbone, skip=skip)
    try:
        network = subject.build()
    except UsageError as reason:
        return f"declined: {reason}"
    _answer(subject, network, 2, _ODD[0]).sum().backward()
    return None
