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
from zoo_core.inference.joint_frame import joint_frame
from zoo_core.inference.labelling import context_labels, structure_labels, structure_status
from zoo_core.inference.networks import Networks, stored_networks
from zoo_core.inference.placement import Roi, check_showable, find_context, place_rois
from zoo_core.inference.predictor import NetworkPredictor, Predictor
from zoo_core.interfaces.values import Findings, Probabilities, Segmentation, confidence
from zoo_core.registry.analyses import Analyses
from zoo_core.registry.config import PipelineConfig
from zoo_core.registry.overrides import Overrides
from zoo_core.store.catalogue import resolve


class Pipeline:
    """A trained pipeline, ready to segment scans. `load_pipeline` makes one.

    It prepares each scan for its `predictor`, and turns the predictor's answers into labels.

    Args:
        name: The pipeline's name, which results record.
        config: Its settings.
        networks: Its networks with their weights. With `fast` they are changed in place.
        hashes: The sha256 of each weights file, by the file's name.
        device: `cpu`, `cuda`, or `auto` for CUDA if it is present.
        fast: Whether to use the fast path; see `NetworkPredictor`.
        folder: The pipeline folder that it was loaded from, if any.

    Examples:
        >>> from zoo_core import load_pipeline
        >>> pipeline = load_pipeline("my-run", device="cpu")
        >>> pipeline.name, list(pipeline.config.agents)
        ('blobs', ['blob'])
    """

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
        """Make a pipeline with the same settings, in which another predictor replaces the networks.

        Args:
            predictor: What answers in place of the networks, such as an ensemble.
            name: The new pipeline's name. A run reuses earlier results of the same name and settings, so give
                each predictor a name of its own.

        Returns:
            The new pipeline. This one stays as it is.

        Examples:
            >>> from zoo_core import load_pipeline
            >>> pipeline = load_pipeline("my-run")
            >>> class Mirrored:
            ...     segment, fuse = pipeline.predictor.segment, pipeline.predictor.fuse
            ...
            ...     def localize(self, images):
            ...         return pipeline.predictor.localize(images.flip(2)).flip(2)
            >>> mirrored = pipeline.with_predictor(Mirrored(), "mirrored")
            >>> mirrored.name, mirrored.segment("scan.nii.gz").labels.voxels.shape
            ('mirrored', (16, 16, 16))
        """
        other = copy.copy(self)
        other.predictor, other.name, other.folder = predictor, name, None
        other.hashes = {"predictor": name}  # so that no run takes its results for those of these weights
        return other

    @classmethod
    def from_folder(
        cls, name: str, config: PipelineConfig, folder: Path, device: str, fast: bool
    ) -> "Pipeline":
        """Build the networks that `config` describes, and fill them with the weights in `folder`.

        The arguments are those of the class. Most callers want `load_pipeline`.
        """
        return cls(name, config, *stored_networks(config, folder), device, fast, folder)

    @torch.inference_mode()
    def segment(self, source: Any) -> Segmentation:
        """Segment one scan.

        Args:
            source: A path that `read_scan` takes; a `Scan` or a `Volume`; an image of nibabel, TorchIO or
                SimpleITK; or a pair of voxels and affine.

        Returns:
            The label maps on exactly the scan's grid, with the probabilities and ROIs behind them. Nothing
                has judged them yet; `analyse` does that.

        Raises:
            InputError: If the scan cannot be read, is blank, or has a field of view outside the pipeline's
                limits.
            WrongType: If `source` is none of those types.

        Examples:
            >>> from zoo_core import load_pipeline
            >>> labels = load_pipeline("my-run").segment("scan.nii.gz").labels
            >>> labels.voxels.shape, labels.voxels.dtype.name
            ((16, 16, 16), 'uint8')
        """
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
        """Judge and measure a segmentation with the pipeline's analyses.

        Args:
            scan: The scan that was segmented, in any form that `segment` takes.
            segmentation: What `segment` returned for it.

        Returns:
            The verdict and the measurements. They are empty if the pipeline has no analysis.

        Raises:
            UsageError: If the segmentation has another size than the scan.

        Examples:
            >>> from zoo_core import load_pipeline
            >>> pipeline = load_pipeline("coarse-knee")
            >>> findings = pipeline.analyse("scan.nii.gz", pipeline.segment("scan.nii.gz"))
            >>> findings.rejection is not None  # the toy scan shows no knee
            True
        """
        whole = as_scan(scan, self.analyses.need_all_echoes)
        if whole.volume.voxels.shape != segmentation.labels.voxels.shape:
            raise UsageError("the segmentation is not of this scan: their sizes differ")
        return self.analyses.analyse(whole, segmentation)

    def _localize(self, image: Tensor, source: Grid) -> "_Localized":
        """Run the localizer, and choose the axes along which the networks work.

        Slices are mostly planned along the anatomy, so the scan's own axes come first. Those of a steeply
        oblique scan may not follow the anatomy. Then the scanner's axes are tried too, and the localizer's
        confidence decides. If the joint still lies askew, its own axes are taken.
        """

        def along(frame: Grid) -> _Localized:
            grid = frame.respaced(self.config.grid.coarse_spacing_mm)
            check_showable(grid.shape, "at grid.coarse_spacing_mm, the scan")
            small = normalise(resample_to(image, source, grid, torch.nan))
            values = self.predictor.localize(small[None, None])[0].softmax(dim=0).cpu()
            return _Localized(frame, small, Probabilities(values, grid, self.config.structures))

        found = along(source)
        if source.tilt_degrees > self.config.grid.max_tilt_degrees:
            found = max(found, along(source.upright()), key=lambda tried: confidence(tried.coarse.values))
        joint = self.config.grid.joint_axes
        if joint and {joint.at, joint.below, joint.above} <= set(self.config.structures):
            frame = joint_frame(found.coarse, joint, source)
            return along(frame) if frame else found
        return found


class _Localized(NamedTuple):
    frame: Grid
    """The grid along whose axes the networks work."""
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
    """Load a trained pipeline.

    Args:
        pipeline: A name in the registry, the folder of a finished run, or `hf://owner/name[@revision]`. A
            registry name wins over a folder of that name, which `./name` reaches.
        overrides: Settings to change, by their dotted keys, as with `--set`.
        device: `cpu`, `cuda`, or `auto` for CUDA if it is present.
        fast: Whether to fold the batch norms, and use channels-last memory and bfloat16 hardware. Without it,
            the networks run as they were built, in float32.

    Returns:
        The pipeline, with its weights checked against their hashes.

    Raises:
        UsageError: If the name or a setting is unknown, or the weights are missing, damaged or do not fit.

    Examples:
        >>> from zoo_core import load_pipeline
        >>> pipeline = load_pipeline("coarse-knee", {"placement.margin_mm": 5})
        >>> pipeline.name, pipeline.config.placement.margin_mm
        ('coarse-knee', 5.0)
    """
    listing = resolve(pipeline, overrides)
    return Pipeline.from_folder(listing.name, listing.config, listing.trained(), device, fast)
