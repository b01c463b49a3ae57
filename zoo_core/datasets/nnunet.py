"""Folders of nnU-Net (versions 1 and 2) and of the Medical Segmentation Decathlon."""

import json
from pathlib import Path
from typing import Any

from zoo_core.base.errors import InputError, UsageError, one_line
from zoo_core.imaging.formats import stem
from zoo_core.imaging.schemes import BACKGROUND, Scheme
from zoo_core.imaging.slicer import Translator
from zoo_core.interfaces.items import Item

DESCRIPTION = "dataset.json"


def is_nnunet(folder: Path) -> bool:
    """Tell whether a folder has the layout of nnU-Net or of the Medical Segmentation Decathlon.

    Args:
        folder: The folder to look at.

    Returns:
        True if it holds a `dataset.json`, or the folders `imagesTr` and `labelsTr`.

    Examples:
        >>> from pathlib import Path
        >>> from zoo_core.datasets import is_nnunet
        >>> is_nnunet(Path("Dataset001_Blobs")), is_nnunet(Path("data"))
        (True, False)
    """
    return (folder / DESCRIPTION).exists() or all(
        (folder / name).is_dir() for name in ("imagesTr", "labelsTr")
    )


def read_nnunet(folder: Path, translate: Translator | None) -> list[Item]:
    """List the cases of a folder of nnU-Net (version 1 or 2) or of the Medical Segmentation Decathlon.

    Only the first channel of each case is used. The labelled cases of `imagesTs` are in the `test` split.

    Args:
        folder: The folder with `dataset.json`, `imagesTr` and `labelsTr`.
        translate: A function from a label's name in `dataset.json` to a structure's name or `background`; it
            returns None for a name that it does not understand. Without it, or without a `dataset.json`, the
            items have no scheme.

    Returns:
        One item for each case. A missing image or label map is noted in its item's `problem`.

    Raises:
        InputError: If `dataset.json` states no usable labels.
        UsageError: If a label's name is not understood, or a label is a region of several values.

    Examples:
        >>> from pathlib import Path
        >>> from zoo_core.datasets import read_nnunet
        >>> (item,) = read_nnunet(Path("Dataset001_Blobs"), translate=str.lower)
        >>> item.image.name, item.scheme.structures
        ('case1_0000.nii.gz', {'blob': (1,)})
    """
    try:
        scheme = None
        if translate and (folder / DESCRIPTION).exists():
            scheme = _scheme(json.loads((folder / DESCRIPTION).read_bytes())["labels"], translate)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{folder / DESCRIPTION} states no usable labels ({one_line(error)})") from None
    items = []
    for part, split in (("Tr", None), ("Ts", "test")):
        images, labels = (_volumes(folder / f"{kind}{part}") for kind in ("images", "labels"))
        for name, path in labels.items():
            image = images.pop(f"{name}_0000", None) or images.pop(name, None)
            problem = None if image else f"images{part} has no {name}_0000"
            items.append(Item(name, path, image or path, None, split, scheme, problem=problem))
        for name, path in images.items():
            if part == "Tr" and name.rpartition("_")[0] not in labels:
                items.append(Item(name, path, path, problem="labelsTr has no labels for it"))
    return items


def _volumes(folder: Path) -> dict[str, Path]:
    # The Decathlon's archives hold a hidden twin of every file.
    return {name: path for path in sorted(folder.glob("[!.]*")) if (name := stem(path))}


def _scheme(labels: dict[str, Any], translate: Translator) -> Scheme:
    """Version 2 maps a name to its value; version 1 and the Decathlon map a value to its name."""
    if all(key.isdecimal() for key in labels):
        labels_by_name = [(str(name), int(value)) for value, name in labels.items()]
    elif any(isinstance(value, list) for value in labels.values()):
        raise UsageError(f"{DESCRIPTION} has regions of several values; say what each means with --scheme")
    else:
        labels_by_name = [(name, int(value)) for name, value in labels.items()]
    meant = [(translate(name) if value else BACKGROUND, value) for name, value in labels_by_name]
    if unclear := [repr(name) for (name, _), (to, _) in zip(labels_by_name, meant, strict=True) if not to]:
        example = ",".join(f"{to or 'NAME'}={value}" for to, value in meant if value)
        raise UsageError(
            f"the label {', '.join(unclear)} in {DESCRIPTION} is not understood; "
            f"map the values with: --scheme {example}"
        )
    return Scheme.of(f"of {DESCRIPTION}", ((to, value) for to, value in meant if to))
