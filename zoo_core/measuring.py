"""`zoo measure`: the figures of any label map, or of a case's folder."""

from pathlib import Path

from zoo_core import DEFAULT_PIPELINE
from zoo_core.catalogue import PathLike, resolve
from zoo_core.cohorts.sources import printable
from zoo_core.config import PipelineConfig
from zoo_core.corrections import analysis_of, read_case, remeasured
from zoo_core.datasets.items import Item, label_map, with_schemes
from zoo_core.errors import InputError, UsageError
from zoo_core.imaging.structures import Structures, masks_of
from zoo_core.imaging.volume import Volume, check_extent
from zoo_core.output.cohort import COHORT, check_cohort, write_cohort
from zoo_core.output.folder import corrected_digest
from zoo_core.output.record import LABELS, RESULT, Result, read_result


def case_folder(path: Path, scheme: str | None) -> Path | None:
    """If `path` is a case's folder or, unless its values are said to mean something else, its labels."""
    folder = path.parent if path.name == LABELS and scheme is None else path
    return folder if (folder / RESULT).is_file() else None


def read_structures(item: Item, config: PipelineConfig) -> Structures:
    assert item.scheme
    if not item.problem and (unknown := [n for n in item.scheme.structures if n not in config.structures]):
        raise UsageError(
            f"the scheme has {unknown[0]!r}; choose from: {', '.join(config.structures)}, background"
        )
    labels = item.read(image=False)[1]
    check_extent(labels.grid, (0, config.grid.extent_mm[1]))
    numbered = Volume(item.scheme.numbered(labels.voxels), labels.affine)
    return Structures(labels.canonical().grid, masks_of(numbered, item.scheme.numbers))


def measure(labels: PathLike, scheme: str | None = None, pipeline: PathLike = DEFAULT_PIPELINE) -> Result:
    """`pipeline` gives the analysis. A case whose labels were edited gets its record and its row renewed."""
    path, config = Path(labels), resolve(pipeline, weights=False).config
    if not path.exists():
        raise UsageError(f"{path}: no such file or folder")
    if folder := case_folder(path, scheme):
        return _measure_case(folder.resolve(), config)
    if path.is_dir():
        raise InputError(f"it is a folder, but not that of a case: it has no {RESULT}")
    (item,) = with_schemes([label_map(path)], scheme, "--scheme")
    findings = analysis_of(config).measure(read_structures(item, config))
    return Result(case=printable(item.name), input=printable(str(path)), status="ok").with_findings(findings)


def _measure_case(folder: Path, config: PipelineConfig) -> Result:
    result = read_result(folder)
    digest = corrected_digest(folder, result)
    if digest != result.corrected_sha256:
        result = remeasured(folder, result, config)
        if (folder.parent / COHORT).exists():
            check_cohort(folder.parent)
            write_cohort(folder.parent)
        return result
    if result.status == "rejected" and not digest:
        return result  # its labels are no more to be trusted than they were
    findings = analysis_of(config).measure(read_case(folder, result)[1], result.stated_side)
    return result.with_findings(findings)
