"""`zoo measure`: the figures of any label map, or of a case's folder."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from zoo_core.base.defaults import DEFAULT_PIPELINE
from zoo_core.base.errors import InputError, UsageError
from zoo_core.base.files import PathLike, printable
from zoo_core.cohorts.corrections import analyses_of, remeasured
from zoo_core.cohorts.label_files import correction_of, read_case
from zoo_core.datasets.items import label_map, with_schemes
from zoo_core.imaging.reading import as_scan
from zoo_core.imaging.schemes import Scheme
from zoo_core.imaging.structures import Structures, masks_of
from zoo_core.imaging.volume import Volume, check_extent
from zoo_core.registry.analyses import Analyses
from zoo_core.registry.config import PipelineConfig
from zoo_core.registry.entries import current
from zoo_core.registry.schemes import find_scheme, how_to_name
from zoo_core.results.cohort import COHORT, check_cohort, write_cohort
from zoo_core.results.record import LABELS, RESULT, Result, read_result
from zoo_core.store.catalogue import resolve


def case_folder(path: Path, scheme: str | None) -> Path | None:
    """Return the case's folder if `path` is one or, unless a scheme is given, is its label map."""
    folder = path.parent if path.name == LABELS and scheme is None else path
    return folder if (folder / RESULT).is_file() else None


def pipeline_for(scheme: Scheme, named: PathLike | None) -> PipelineConfig:
    """The pipeline that the user has named, or else the first with an analysis that knows the structures."""
    if named is not None:
        return resolve(named, weights=False).config
    able = (config for config in current().configs() if Analyses.of(config).components)
    fitting = (config for config in able if set(scheme.structures) <= set(config.structures))
    return next(fitting, None) or resolve(DEFAULT_PIPELINE, weights=False).config


def read_structures(labels: Volume, scheme: Scheme, config: PipelineConfig) -> Structures:
    if unknown := [name for name in scheme.structures if name not in config.structures]:
        raise UsageError(
            f"the scheme has {unknown[0]!r}; choose from: {', '.join(config.structures)}, background"
        )
    check_extent(labels.grid, (0, config.grid.extent_mm[1]))
    numbered = Volume(scheme.numbered(labels.voxels), labels.affine)
    return Structures(labels.canonical().grid, masks_of(numbered, scheme.numbers))


def read_label_map(path: Path, scheme: str | None, pipeline: PathLike | None) -> tuple[Volume, Scheme]:
    def structure_named(name: str) -> str | None:
        return resolve(pipeline or DEFAULT_PIPELINE, weights=False).config.structure_named(name)

    (item,) = with_schemes([label_map(path)], scheme, "--scheme", translate=structure_named)
    labels = item.read(image=False)[1]
    assert item.scheme
    return labels, item.scheme


def measure(labels: Any, scheme: str | None = None, pipeline: PathLike | None = None) -> Result:
    """Measure a label map, which may come from any tool, like `zoo measure`.

    If the labels in a case's folder were edited, its `result.json`, its report and its row in `cohort.csv`
    are renewed. Otherwise nothing is written.

    Args:
        labels: The path of a label map or of a case's folder, or an image in memory in any form that
            `Pipeline.segment` takes.
        scheme: What the label values mean, as `find_scheme` takes it. The files that `run` writes need none.
        pipeline: The pipeline whose analysis measures. The default is the case's own or, for a label map, the
            first pipeline that has an analysis and knows the scheme's structures.

    Returns:
        The verdict and the measurements.

    Raises:
        UsageError: If the path does not exist, or the scheme is missing or has unknown structures.
        InputError: If the label map cannot be read, or holds a value that the scheme lacks.

    Examples:
        >>> from zoo_core import measure
        >>> result = measure("knee-labels.nii.gz", scheme="oai-uq")
        >>> result.status, result.side
        ('ok', 'right')
        >>> list(result.measurements[result.main_regions[0]])[:2]
        ['volume_mm3', 'mean_thickness_mm']
    """
    if isinstance(labels, str | os.PathLike):
        path = Path(labels)
        if not path.exists():
            raise UsageError(f"{path}: no such file or folder")
        if folder := case_folder(path, scheme):
            return _measure_case(folder.resolve(), pipeline)
        if path.is_dir():
            raise InputError(f"it is a folder, but not that of a case: it has no {RESULT}")
        volume, meaning = read_label_map(path, scheme, pipeline)
        result = Result(case=printable(label_map(path).name), input=printable(str(path)), status="ok")
    else:
        volume = as_scan(labels).volume
        if scheme is None:
            raise UsageError(
                f"labels in memory do not say what their values mean; as `scheme`, {how_to_name()}"
            )
        meaning, result = find_scheme(scheme), Result(case="labels", input=None, status="ok")
    config = pipeline_for(meaning, pipeline)
    return result.with_findings(Analyses.of(config).measure(read_structures(volume, meaning, config)))


def analyses_for_case(result: Result, pipeline: PathLike | None) -> Analyses:
    """The case's own, unless the user has named a pipeline. That must then label the same structures."""
    if pipeline is None:
        return analyses_of(result)
    config = resolve(pipeline, weights=False).config
    if unknown := [name for name in result.labels if name not in config.structures]:
        raise UsageError(f"the case has {unknown[0]!r}, which {pipeline} does not know; leave out --pipeline")
    return Analyses.of(config)


def _measure_case(folder: Path, pipeline: PathLike | None) -> Result:
    result = read_result(folder)
    analyses, digest = analyses_for_case(result, pipeline), correction_of(folder, result)
    if digest != result.corrected_sha256:
        result = remeasured(folder, result, analyses)
        if (folder.parent / COHORT).exists():
            check_cohort(folder.parent)
            write_cohort(folder.parent)
        return result
    if result.status == "rejected" and not digest:
        return result  # its labels are no more to be trusted than they were
    if analyses.needing_the_scan and pipeline is None:
        return result  # the record has figures that the labels alone would not give again
    findings = analyses.measure(read_case(folder, result)[1], result.stated_side)
    doubts = (*findings.doubts, *(result.scan_doubts or ())) if pipeline else result.doubts
    return result.with_findings(replace(findings, doubts=tuple(doubts)))
