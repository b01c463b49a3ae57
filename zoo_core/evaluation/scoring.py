"""Scoring label maps against their references: two files, or two folders whose cases are matched."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from zoo_core.base.defaults import DEFAULT_PIPELINE
from zoo_core.base.errors import InputError, UsageError
from zoo_core.base.files import PathLike
from zoo_core.datasets.items import attempt_all, label_map, with_schemes
from zoo_core.evaluation.metrics import score_structures
from zoo_core.evaluation.summary import CaseScores
from zoo_core.imaging.formats import stem
from zoo_core.imaging.geometry import Box
from zoo_core.imaging.slicer import is_segmentation
from zoo_core.imaging.volume import on_grid_of, on_one_grid
from zoo_core.interfaces.items import Item
from zoo_core.results.record import LABELS, RESULT, standing_result
from zoo_core.results.sources import Source, location_of
from zoo_core.store.catalogue import resolve


@dataclass(frozen=True)
class Evaluation:
    """The scores that `evaluate` has computed, and what it could not score.

    Examples:
        >>> from zoo_core import evaluate
        >>> evaluation = evaluate("data/labels", "data/manifest.csv", scheme="blob=1", pipeline="my-run")
        >>> [case.value("blob", "dsc") for case in evaluation.cases]
        [1.0, 1.0, 1.0, 1.0]
        >>> evaluation.problems, evaluation.unpredicted
        ([], [])
    """

    cases: list[CaseScores]
    """For each scored case its name (`case`), its `person` and its `metrics`.

    `metrics` maps each structure, and `all` for their union, to its `dsc`, `voe_percent`, `asd_mm` and
    `hd95_mm`.
    """
    problems: list[str]
    """A line for each prediction that could not be scored."""
    unpredicted: list[str]
    """The names of the references that have no prediction."""
    single: bool = False
    """Whether two files were compared."""


def evaluate(
    predicted: PathLike,
    reference: PathLike,
    scheme: str | None = None,
    reference_scheme: str | None = None,
    pipeline: PathLike = DEFAULT_PIPELINE,
) -> Evaluation:
    """Score label maps against their references, like `zoo evaluate`.

    Only the structures that both schemes label are scored. In folders, cases are matched by the image that
    `run` was given, or else by name.

    Args:
        predicted: A label map, a case's folder, or a folder of either, such as the output of `run`.
        reference: The same, or a data set in a layout that the pipeline's data set plugin knows.
        scheme: What the predicted values mean, as `find_scheme` takes it. zoo's own label maps need none.
        reference_scheme: What the reference's values mean, unless its files or its data set say so.
        pipeline: The pipeline that says which layouts a reference folder may have, and which structures are
            only context and so are not scored. It needs no weights.

    Returns:
        The scores of each case. In folders, a case that cannot be scored is listed in `problems`.

    Raises:
        UsageError: If a path does not exist, or a scheme is missing.
        InputError: If a folder holds no label maps, or two single maps cannot be compared.

    Examples:
        >>> import numpy as np
        >>> from zoo_core import Volume, evaluate
        >>> from zoo_core.imaging import read_volume
        >>> labels = read_volume("labels.nii.gz")
        >>> Volume(np.roll(labels.voxels, 1, axis=0), labels.affine).save("shifted.nii.gz")
        >>> (case,) = evaluate("shifted.nii.gz", "labels.nii.gz", "blob=1", "blob=1").cases
        >>> case.metrics["blob"].dsc, case.metrics["blob"].hd95_mm
        (0.75, 2.0)
    """
    config = resolve(pipeline, weights=False).config
    for path in (predicted, reference):
        if not Path(path).exists():
            raise UsageError(f"{path}: no such file or folder")
    ours, theirs = _predictions(Path(predicted)), Path(reference)
    if stem(theirs) or (theirs / RESULT).exists():
        truths: Sequence[Item] = _predictions(theirs)
    else:
        truths = config.dataset.items(theirs, reference_scheme) or _predictions(theirs)
    for path, items in ((predicted, ours), (reference, truths)):
        if not items:
            raise InputError(f"{path} holds no label maps")
    ours, truths = (
        with_schemes(ours, scheme, "--scheme", translate=config.structure_named),
        with_schemes(truths, reference_scheme, "--reference-scheme", translate=config.structure_named),
    )
    if len(ours) == 1 and (stem(theirs) or (theirs / RESULT).exists()):
        return Evaluation([_score(ours[0], truths[0], config.context)], [], [], single=True)

    matches = dict(zip(map(id, ours), _matches(ours, truths), strict=True))

    def matched_scores(item: Item) -> CaseScores:
        if len(candidates := matches[id(item)]) != 1:
            raise InputError(f"{len(candidates) or 'no'} references have its name")
        return _score(item, candidates[0], config.context)

    scored, problems = attempt_all(ours, matched_scores)
    used = {id(item) for candidates in matches.values() for item in candidates}
    return Evaluation(
        [case for _, case in scored], problems, [item.name for item in truths if id(item) not in used]
    )


def _predictions(path: Path) -> list[Item]:
    """List the label maps at `path`, which is a label map, a case's folder, or a folder of either."""

    def of_case(folder: Path) -> Item:
        result = standing_result(folder)
        failed = f"it has no labels ({result.reason})" if result.status == "failed" else None
        return Item(folder.name, folder / LABELS, problem=failed)

    if path.is_file():
        return [label_map(path)]
    if (path / RESULT).exists():
        return [of_case(path.resolve())]
    children = sorted(path.glob("[!.]*"))
    cases = [of_case(child) for child in children if (child / RESULT).exists()]
    return [*cases, *(label_map(child) for child in children if stem(child))]


def _matches(ours: Sequence[Item], truths: Sequence[Item]) -> list[list[Item]]:
    """Find each prediction's references, by the image that `zoo run` was given or else by name."""

    def plain(name: str) -> str:
        return name.lower().removesuffix("_0000")

    by_key: dict[str, list[Item]] = defaultdict(list)
    for item in truths:
        names = [item.name, *(stem(path) or path.name for path in (item.labels, item.image) if path)]
        for key in {*map(plain, names), *([Source.at(item.image).location] if item.image else [])}:
            by_key[key].append(item)

    def keys(item: Item) -> list[str]:
        names = [item.name, plain(item.name)]
        if item.labels.name == LABELS:  # a case's folder, whose name ends with a hash
            name, _, location = item.name.rpartition("-")
            if (item.labels.parent / RESULT).exists():
                location = location_of(standing_result(item.labels.parent))
            names = [location, *names, plain(name)]
        return names

    return [next((by_key[key] for key in keys(item) if key in by_key), []) for item in ours]


def _score(ours: Item, theirs: Item, context: Collection[str]) -> CaseScores:
    truth = theirs.read(image=False)[1]
    labels, both = ours.read()[1], "the reference and the prediction"
    if is_segmentation(ours.labels) or is_segmentation(theirs.labels):
        truth, labels = on_one_grid(truth, labels, both)
    labels = on_grid_of(truth, labels, both)
    assert ours.scheme and theirs.scheme
    names = [n for n in ours.scheme.structures if n in theirs.scheme.structures and n not in context]
    if not names:
        raise InputError(
            f"the schemes {ours.scheme.name} and {theirs.scheme.name} share no structure to score"
        )
    box = (Box.around((labels.voxels != 0) | (truth.voxels != 0)) or truth.grid.box).slices
    masks = []
    for item, volume in ((ours, labels), (theirs, truth)):
        assert item.scheme
        try:
            masks.append(item.scheme.masks(volume.voxels[box], names))
        except InputError as error:
            raise InputError(f"{item.labels}: {error}") from None
    metrics = score_structures(masks[0], masks[1], names, truth.affine)
    return CaseScores(theirs.name, theirs.person or theirs.name, metrics)
