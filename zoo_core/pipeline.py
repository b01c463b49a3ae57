"""Segmenting a scan: localize, place the ROIs, run the agents, fuse, and return to the scan's grid."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from zoo_core import DEFAULT_PIPELINE
from zoo_core.agents import AgentRunner
from zoo_core.catalogue import PathLike, resolve
from zoo_core.config import PipelineConfig
from zoo_core.imaging.geometry import Grid
from zoo_core.imaging.reading import read_scan
from zoo_core.imaging.resample import resample
from zoo_core.imaging.volume import Scan, Volume, check_extent
from zoo_core.labelling import context_labels, structure_labels, structure_status
from zoo_core.networks import Networks
from zoo_core.orientation import orientation_margin
from zoo_core.overrides import Overrides
from zoo_core.placement import Roi, find_context, place_rois
from zoo_core.preprocessing import as_image, normalise
from zoo_core.runtime import autocast, channels_last, fold_norms, has_bfloat16, pick_device
from zoo_core.values import Findings, Probabilities, Segmentation, confidence
from zoo_core.weights import load_weights


class Pipeline:
    """Networks ready for inference. `fast` folds norms, and uses channels-last and bfloat16 hardware."""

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
        self.device = pick_device(device)
        self.dtype = torch.bfloat16 if fast and has_bfloat16(self.device) else torch.float32
        self.networks = networks.eval().to(self.device)
        if fast:
            channels_last(fold_norms(self.networks))

    @classmethod
    def from_folder(
        cls, name: str, config: PipelineConfig, folder: Path, device: str, fast: bool
    ) -> "Pipeline":
        with torch.random.fork_rng(devices=[]):  # initialising layers must not disturb the caller's seed
            networks = Networks(config)
        return cls(name, config, networks, load_weights(folder, networks), device, fast, folder)

    @torch.inference_mode()
    def segment(self, source: PathLike | Volume | Scan) -> Segmentation:
        """Label a volume file, DICOM, or an image in memory."""
        scan = source if isinstance(source, Scan | Volume) else read_scan(source)
        volume = scan.volume if isinstance(scan, Scan) else scan
        upright = volume.canonical()
        check_extent(upright.grid, self.config.grid.extent_mm)
        image, source_grid = as_image(upright.voxels), upright.grid

        frame, coarse, margin = self._localize(image, source_grid)
        grid = frame.respaced(self.config.grid.spacing_mm)
        context = find_context(coarse, self.config)
        rois = place_rois(coarse, context, self.config, grid)
        fine = AgentRunner(self.config, self.networks, self._predict, image, source_grid, grid, coarse).run(
            rois
        )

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
            orientation_margin=margin,
            shares=replace(upright, voxels=shares).oriented_like(volume),
            signals=fine.signals,
        )

    def analyse(self, scan: Scan, segmentation: Segmentation) -> Findings:
        """The verdict and measurements of the pipeline's analysis plugin."""
        return (
            self.config.analysis.plugin.analyse(scan, segmentation) if self.config.analysis else Findings({})
        )

    def _predict(self, network: nn.Module, images: Tensor) -> Tensor:
        with autocast(self.device, self.dtype):
            return network(images.to(self.device)).float()

    def _localize(self, image: Tensor, source: Grid) -> tuple[Grid, Probabilities, float]:
        """The grid along whose axes the networks work, the localizer's output, and the orientation margin.

        Slices are mostly planned along the anatomy, so the scan's own axes come first. Those of a steeply
        oblique scan may not be: the scanner's are tried too, and the localizer's confidence decides.
        """
        tried, localize = [], partial(self._predict, self.networks.localizer)
        steep = source.tilt_degrees > self.config.grid.max_tilt_degrees
        for frame in (source, source.upright()) if steep else (source,):
            grid = frame.respaced(self.config.grid.coarse_spacing_mm)
            small = normalise(resample(image, source, grid, torch.nan))
            tried.append((frame, grid, small, localize(small[None, None])[0].softmax(dim=0).cpu()))
        frame, grid, small, values = max(tried, key=lambda attempt: confidence(attempt[-1]))
        coarse = Probabilities(values, grid, self.config.structures)
        return frame, coarse, orientation_margin(small, coarse, len(self.config.agents), localize)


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
