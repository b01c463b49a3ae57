"""Reading a case's label maps back, and telling an edit from a map that was only saved again."""

import hashlib
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from zoo_core.base.errors import InputError
from zoo_core.base.files import sha256
from zoo_core.imaging.nifti import placed_like, write_nifti_like
from zoo_core.imaging.reading import read_volume
from zoo_core.imaging.schemes import Scheme
from zoo_core.imaging.structures import Structures, structures_of
from zoo_core.imaging.volume import Volume
from zoo_core.results.folder import description_of, voxel_digest
from zoo_core.results.record import LABELS, SHARES, Result


class LabelFiles(NamedTuple):
    """On the scan's grid, even if an editor has cropped or turned them."""

    labels: Volume
    context: Volume | None
    shares: Volume | None


def read_label_files(folder: Path, result: Result) -> LabelFiles:
    if result.status == "failed":
        raise InputError(f"it has no labels, since it failed: {result.reason}")
    meanings = {LABELS: result.labels}
    if result.context_file:
        meanings[result.context_file] = {name: value for value, name in enumerate(result.context, start=1)}
    names = [SHARES] if SHARES in result.files and (folder / SHARES).exists() else []
    volumes, name = {}, LABELS
    try:
        for name in [*names, *reversed(meanings)]:
            volume = read_volume(folder / name)
            if name in meanings:
                Scheme.of(result.scheme or "", meanings[name].items()).numbered(volume.voxels)
                volume = Volume(volume.voxels.round().astype("uint8"), volume.affine)
            volumes[name] = volume
        edited = _changed(_digests(folder, result), result)
        model = max(volumes, key=lambda name: (name not in edited, volumes[name].voxels.size))
        for name in volumes.keys() - {model}:
            volumes[name] = placed_like(folder / model, volumes[model], volumes[name])
    except InputError as error:
        raise InputError(f"{folder / name}: {error}") from None
    return LabelFiles(volumes[LABELS], volumes.get(result.context_file or ""), volumes.get(SHARES))


def read_case(folder: Path, result: Result) -> tuple[Volume, Structures]:
    """Read a case's labels, and the structures of all its label maps."""
    labels, context, shares = read_label_files(folder, result)
    names = result.context if context else ()
    structures = structures_of(labels, result.labels, context or labels, names, result.views, shares)
    return labels, replace(structures, image_quality=result.quality)


def _digests(folder: Path, result: Result) -> dict[str, str]:
    names = (name for name in (LABELS, result.context_file) if name and name in result.files)
    return {name: sha256(folder / name) for name in names if (folder / name).exists()}


def _changed(digests: dict[str, str], result: Result) -> list[str]:
    return [name for name, digest in digests.items() if digest != result.files[name]]


def _correction(digests: dict[str, str], result: Result) -> str | None:
    return hashlib.sha256(ascii(digests).encode()).hexdigest() if _changed(digests, result) else None


def correction_of(folder: Path, result: Result) -> str | None:
    """Return a hash of the case's label maps if the user has changed a voxel, and otherwise None.

    A map that was only saved again counts as zoo's own from now on, in `result.files`.
    """
    digests = _digests(folder, result)
    if (correction := _correction(digests, result)) in (None, result.corrected_sha256):
        return correction
    found = read_label_files(folder, result)
    for name in _changed(digests, result):
        volume = found.labels if name == LABELS else found.context
        assert volume
        if _is_as_written(folder, result, name, volume):
            result.files[name] = digests[name]
    return _correction(digests, result)


def _is_as_written(folder: Path, result: Result, name: str, volume: Volume) -> bool:
    if name in result.voxels_sha256:
        return voxel_digest(volume) == result.voxels_sha256[name]
    # zoo 0.1.0 hashed only the file, so that is written again, with the header of the case's other map.
    other = LABELS if name != LABELS else result.context_file
    with tempfile.TemporaryDirectory() as scratch, suppress(InputError):
        again = Path(scratch, name)
        write_nifti_like(folder / (other or name), again, volume, description_of(name, result))
        if sha256(again) == result.files[name]:
            result.voxels_sha256[name] = voxel_digest(volume)
    return name in result.voxels_sha256
