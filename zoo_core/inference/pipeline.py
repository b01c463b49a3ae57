"""Segmenting a scan: localize, place the ROIs, run the agents, fuse, and return to the scan's grid."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from zoo_core.base.defaults import DEFAULT_PIPELINE
from zoo_core.base.errors import UsageError
from zoo_core.base.files import PathLike
from zoo_core.imaging.geometry import Grid
from zoo_core.imaging.intensity import as_image, normalise
from zoo_core.imaging.reading import as_scan
from zoo_core.imaging.resample import resample_to
from zoo_core.imaging.volume import check_extent
from zoo_core.inference.agents import AgentRunner
from zoo_core.inference.labelling import context_labels, structure_labels, structure_status
from zoo_core.inference.networks import Networks
from zoo_core.inference.placement import Roi, find_context, place_rois
from zoo_core.inference.predictor import NetworkPredictor, Predictor
from zoo_core.interfaces.values import Findings, Probabilities, Segmentation, confidence
from zoo_core.registry.analyses import Analyses
from zoo_core.registry.config import PipelineConfig
from zoo_core.registry.overrides import Overrides
from zoo_core.store.catalogue import resolve
from zoo_core.store.weights import load_weights


class Pipeline:
    """Segments scans: it prepares them for its `predictor`, and turns the answers into labels."""

    def __init__(
        self,
        name: str,
        config: PipelineConfig,
        networks: Networks,
        hashes: Mapping[str, str],
        device: str = "auto",
        fast: bool = True,
        folder: Path | None = None,
    ) -> None:
        self.folder, self.fast, self.asked_device = folder, fast, device
        self.name, self.config, self.hashes = name, config, dict(hashes)
        self.analyses = Analyses.of(config)
        own = NetworkPredictor(networks, device, fast)
        self.networks, self.device, self.dtype = own.networks, own.device, own.dtype
        self.predictor: Predictor = own

    def with_predictor(self, predictor: Predictor, name: str) -> "Pipeline":
        """A pipeline with the same settings, in which `predictor` stands for the networks."""
        other = copy.copy(self)
        other.predictor, other.name, other.folder = predictor, name, None
        other.hashes = {"predictor": name}  # so that no run takes its results for those of these weights
        return other

    @classmethod
    def from_folder(
        cls, name: str, config: PipelineConfig, folder: Path, device: str, fast: bool
    ) -> "Pipeline":
        with torch.random.fork_rng(devices=[]):  # initialising layers must not disturb the caller's seed
            networks = Networks(config)
        return cls(name, config, networks, load_weights(folder, networks.components()), device, fast, folder)

    @torch.inference_mode()
    def segment(self, source: Any) -> Segmentation:
        """Label a volume file, DICOM, or an image in memory."""
        volume = as_scan(source).volume
        upright = volume.canonical()
        check_extent(upright.grid, self.config.grid.extent_mm)
        image, source_grid = as_image(upright.voxels), upright.grid

        frame, small, coarse = self._localize(image, source_grid)
        grid = frame.respaced(self.config.grid.spacing_mm)
        context = find_context(coarse, self.config)
        rois = place_rois(coarse, context, self.config, grid)
        fine = AgentRunner(self.config, self.predictor, image, source_grid, grid, coarse).run(rois)

        labels, shares = structure_labels(fine.fused or _agents_part(coarse, rois), source_grid, self.config)
        around = context_labels(coarse, context, fine.refinements, source_grid, self.config)
        around *= labels == 0
        return Segmentation(
            labels=replace(upright, voxels=labels).oriented_like(volume),
            context=replace(upright, voxels=around).oriented_like(volume),
            context_names=self.config.context,
            structures=structure_status(labels, source_grid, rois, self.config),
            coarse=coarse,
            scheme=self.config.scheme,
            fine=fine.fused,
            model_grid=grid,
            checks=self.analyses.examine(small, coarse, self.predictor.localize),
            shares=replace(upright, voxels=shares).oriented_like(volume),
            signals=fine.signals,
        )

    def analyse(self, scan: Any, segmentation: Segmentation) -> Findings:
        """The verdict and measurements of the pipeline's analyses."""
        whole = as_scan(scan, self.analyses.need_all_echoes)
        if whole.volume.voxels.shape != segmentation.labels.voxels.shape:
            raise UsageError("the segmentation is not of this scan: their sizes differ")
        return self.analyses.analyse(whole, segmentation)

    def _localize(self, image: Tensor, source: Grid) -> "_Localized":
        """Slices are mostly planned along the anatomy, so the scan's own axes come first.

        Those of a steeply oblique scan may not be. Then the scanner's axes are tried too, and the localizer's
        confidence decides.
        """

        def along(frame: Grid) -> _Localized:
            grid = frame.respaced(self.config.grid.coarse_spacing_mm)
            small = normalise(resample_to(image, source, grid, torch.nan))
            values = self.predictor.localize(small[None, None])[0].softmax(dim=0).cpu()
            return _Localized(frame, small, Probabilities(values, grid, self.config.structures))

        if source.tilt_degrees <= self.config.grid.max_tilt_degrees:
            return along(source)
        return max(along(source), along(source.upright()), key=lambda tried: confidence(tried.coarse.values))


class _Localized(NamedTuple):
    frame: Grid
    """The networks work along its axes."""
    image: Tensor
    coarse: Probabilities


def _agents_part(coarse: Probabilities, rois: Mapping[str, Roi | None]) -> Probabilities:
    """The localizer's own answer for the agents' structures, each where its agent would have looked."""
    channels = zip(coarse.values[1:], rois.values(), strict=False)
    values = torch.stack([p * torch.from_numpy(roi.support) if roi else p * 0 for p, roi in channels])
    return Probabilities(torch.cat([1 - values.sum(dim=0, keepdim=True), values]), coarse.grid, tuple(rois))


def load_pipeline(
    pipeline: PathLike = DEFAULT_PIPELINE,
    overrides: Overrides | None = None,
    device: str = "auto",
    fast: bool = True,
) -> Pipeline:
    """Load a pipeline of the registry by name, the folder of a finished run, or `hf://owner/name`."""
    listing = resolve(pipeline, overrides)
    return Pipeline.from_folder(listing.name, listing.config, listing.trained(), device, fast)
