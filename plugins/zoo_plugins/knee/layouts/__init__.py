"""The layouts of the public knee data sets."""

from dataclasses import replace
from pathlib import Path

from zoo_core import InputError, find_scheme
from zoo_core.interfaces import Item
from zoo_plugins.knee.layouts import imorphics, iwoai, oai_zib, skm_tea

_LAYOUTS = {"IWOAI": iwoai, "SKM-TEA": skm_tea, "OAI-ZIB": oai_zib, "iMorphics": imorphics}


def find(folder: Path) -> tuple[str, list[Item]]:
    """Return the credit and the cases of the public data set in `folder`. Both are empty if there is none."""
    found = {name: items for name, layout in _LAYOUTS.items() if (items := layout.find(folder))}
    if len(found) > 1:
        raise InputError(f"{folder} holds both {' and '.join(found)} data; name the folder of one")
    return next(((_LAYOUTS[name].CREDIT, items) for name, items in found.items()), ("", []))


def with_reader(item: Item) -> Item:
    """Give an item the reader and the scheme of its data set, if the name of its labels shows which it is."""
    if item.scheme is None and item.labels.match("labelsT[rs]/oaizib_[0-9]*.nii*"):
        return replace(item, scheme=find_scheme("oaizib-cm"))
    return oai_zib.recognised(item) or imorphics.recognised(item) or item
