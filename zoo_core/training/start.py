"""Starting a run from the weights of another pipeline, as `--from` does."""

import copy

from torch import nn

from zoo_core.inference.networks import Networks, stored_networks, take_over
from zoo_core.registry.config import PipelineConfig
from zoo_core.training.plan import Request

_BACKGROUND = ""


def start_networks(request: Request, config: PipelineConfig, networks: Networks) -> dict[str, nn.Module]:
    """Fill the parts of `networks` that the request keeps, and return a fixed copy of each by its name.

    The localizer gets an untrained output for a new agent. That agent starts as a copy of the first.
    """
    if request.start is None:
        return {}
    before = request.start.config
    stored, _ = stored_networks(before, request.start.trained())
    if "localizer" in request.kept:
        theirs, ours = ((_BACKGROUND, *each.structures) for each in (before, config))
        take_over(stored.localizer, theirs, networks.localizer, ours)
    if "agents" in request.kept:
        networks.fuser.load_state_dict(stored.fuser.state_dict())
        for name, agent in networks.agents.items():
            model = name if name in before.agents else next(iter(before.agents))
            theirs = (name, *before.agents[model].further)
            take_over(stored.agents[model], theirs, agent, config.outputs_of(name))
    kept = {"localizer": networks.localizer} if "localizer" in request.kept else {}
    if "agents" in request.kept:
        kept |= {f"agent-{name}": agent for name, agent in networks.agents.items()}
    return {name: copy.deepcopy(network).eval() for name, network in kept.items()}
