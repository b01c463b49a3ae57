"""The networks, a training step and the metrics, each beside the plain way or the best library."""

import os

os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # as the command line does, and for both sides

import statistics
import time
import warnings
from collections import Counter
from functools import partial
from unittest import mock

import surface_distance
import torch
from monai import metrics

import zoo_core
from tests import public_data
from tests.helpers import config_of, scores
from zoo_core.evaluation.metrics import score_structures
from zoo_core.inference.networks import Networks
from zoo_core.store.pulling import cache_folder
from zoo_core.training import stages
from zoo_core.training.optimizers import Progress
from zoo_core.training.patches import Patches
from zoo_core.training.process_group import ProcessGroup
from zoo_plugins.knee.label_maps import open_label_maps
from zoo_plugins.knee.rendering.ranges import Rendering
from zoo_plugins.knee.tissues import CARTILAGES

STEPS = 20


def seconds(work, repeats=3):
    def once():
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(repeats))


def clocked(owner, name, clock):
    """Inside the block, the seconds in a method add up in `clock[name]`."""
    method = getattr(owner, name)

    def timed(*arguments):
        start, result = time.perf_counter(), method(*arguments)
        clock[name] += time.perf_counter() - start
        return result

    return mock.patch.object(owner, name, timed)


def networks():
    plain = zoo_core.load_pipeline(overrides={"placement.trim_mm": None}, fast=False)
    ways = {
        "fast": zoo_core.load_pipeline(),
        "plain": zoo_core.load_pipeline(fast=False),
        "whole ROIs": plain,
    }
    clocks, dice = {way: Counter() for way in ways}, {way: [] for way in ways}
    for number, (_, scan, truth) in enumerate(public_data.rendered("val")):
        for way, pipeline in ways.items():
            with clocked(zoo_core.NetworkPredictor, "_predict", clocks[way] if number else Counter()):
                dice[way] += scores(pipeline.segment(scan).labels.voxels, truth)
    for way, clock in clocks.items():
        each, mean = clock.total() / number, statistics.fmean(dice[way])
        print(f"networks, {way:10} {each:5.2f} s a knee, Dice {mean:.4f}")


def step_seconds(kind, data, precision):
    """Of a whole step, and of its rendering."""
    config, clock = config_of(changes={"training.precision": precision}), Counter()
    stage = kind(stages.Setup(config, Networks(config), data, ProcessGroup(torch.device("cpu"))))
    steps = (stage.step(Progress(step, 0.1)) for step in range(STEPS + 2))
    next(steps), next(steps)
    with clocked(Patches, "__call__", clock):
        return seconds(partial(list, steps), 1) / STEPS, clock.total() / STEPS


def training():
    data = open_label_maps(
        public_data.label_maps("val", "train")[:6], [], cache_folder() / "anatomies", Rendering()
    )
    for kind in (stages.LocalizerStage, stages.SharedStage, stages.AgentStage):
        fast, rendering = step_seconds(kind, data, "auto")
        with mock.patch.object(stages, "channels_last", lambda network: network):
            plain, _ = step_seconds(kind, data, "float32")
        print(
            f"a step of {kind.name:9} {fast:.2f} s, {rendering / fast:.0%} of it rendering; "
            f"plain {plain:.2f} s, {plain / fast:.1f}×"
        )


def evaluation():
    _, scan, truth = next(public_data.rendered("val"))
    labels, spacing = zoo_core.load_pipeline().segment(scan).labels, scan.volume.grid.spacing.tolist()
    masks = {name: labels.voxels == label for label, name in enumerate(CARTILAGES, start=1)}
    pairs = [*((masks[n], truth[n]) for n in CARTILAGES), (labels.voxels > 0, sum(truth.values()) > 0)]

    def monai():
        for pair in ([torch.from_numpy(mask)[None, None] for mask in pair] for pair in pairs):
            metrics.compute_dice(*pair)
            metrics.compute_average_surface_distance(*pair, True, symmetric=True, spacing=spacing)
            metrics.compute_hausdorff_distance(*pair, True, percentile=95, spacing=spacing)

    def deepmind():
        for pair in pairs:
            distances = surface_distance.compute_surface_distances(*pair, spacing)
            surface_distance.compute_dice_coefficient(*pair)
            surface_distance.compute_average_surface_distance(distances)
            surface_distance.compute_robust_hausdorff(distances, 95)

    ours = partial(score_structures, masks, truth, CARTILAGES, labels.affine)
    with warnings.catch_warnings(action="ignore"):
        for title, work in (("zoo", ours), ("MONAI", monai), ("surface-distance", deepmind)):
            print(f"metrics, {title:16} {seconds(work):.2f} s")


if __name__ == "__main__":
    for benchmark in (networks, training, evaluation):
        benchmark()
