"""Fetching a pipeline folder from the Hub, into a cache of plain files that needs no network afterwards."""

import json
import os
import re
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from zoo_core.base.errors import UsageError, ZooError
from zoo_core.base.files import atomic, sha256, write_text
from zoo_core.store.hub import talking_to_hub
from zoo_core.store.manifest import CARD, MANIFEST, WEIGHTS_FILE

PREFIX = "hf://"
_ADDRESS = re.compile(r"(?:hf://)?(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w./-]*))?", re.ASCII)
_COMMIT = re.compile("[0-9a-f]{40}")


@dataclass(frozen=True)
class Address:
    repository: str
    revision: str = "main"

    @classmethod
    def parse(cls, text: str) -> "Address":
        if not (parts := _ADDRESS.fullmatch(text)) or "--" in parts[1]:
            raise UsageError(f"{text!r} is not of the form {PREFIX}owner/name or {PREFIX}owner/name@revision")
        return cls(parts[1], parts[2] or "main")

    def __str__(self) -> str:
        return f"{PREFIX}{self.repository}@{self.revision}"


def cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "zoo")
    return Path(os.environ.get("ZOO_CACHE") or usual).expanduser()


def fetch(address: Address, pinned: str | None = None, refresh: bool = False) -> Path:
    """Return the cached folder of a revision, downloading it if that is needed.

    A branch stays at the commit that was fetched, until `refresh` is true. `pinned` is the sha256 that the
    config file must have.
    """
    home = cache_folder() / address.repository.replace("/", "--")
    note = home / "revisions" / quote(address.revision, safe="")
    commit = address.revision if _COMMIT.fullmatch(address.revision) else None
    if commit is None and note.exists() and not refresh:
        commit = note.read_text("ascii")
    if commit and (home / commit).is_dir() and not (refresh and _damaged(home / commit, pinned)):
        return home / commit
    with tempfile.TemporaryDirectory() as scratch, talking_to_hub(str(address)):
        config = _download(address, MANIFEST, scratch)
        exact = Address(address.repository, config.parent.name)
        if not _COMMIT.fullmatch(exact.revision):
            raise ZooError(f"{address}: the Hub names no commit for it")
        with atomic(home / exact.revision) as folder:
            folder.mkdir()
            shutil.copyfile(config, folder / MANIFEST)
            for name in _listed(folder, str(address)):
                shutil.copyfile(_download(exact, name, scratch), folder / name)
            if damaged := _damaged(folder, pinned):
                raise ZooError(
                    f"{address}: {damaged} does not have the sha256 that it should; nothing was kept"
                )
            _add_card(exact, folder, scratch)
    write_text(note, exact.revision)
    return home / exact.revision


def _download(address: Address, name: str, scratch: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(address.repository, name, revision=address.revision, cache_dir=scratch))


def _add_card(address: Address, folder: Path, scratch: str) -> None:
    from huggingface_hub.errors import RemoteEntryNotFoundError

    with suppress(RemoteEntryNotFoundError):
        shutil.copyfile(_download(address, CARD, scratch), folder / CARD)


def _listed(folder: Path, where: str) -> dict[str, str]:
    """The weights files and their hashes. The rest of the config is read when the pipeline is used."""
    try:
        hashes = dict(json.loads((folder / MANIFEST).read_bytes())["sha256"])
    except (ValueError, KeyError, TypeError):
        hashes = {}
    if not hashes or not all(re.fullmatch(WEIGHTS_FILE, name) for name in hashes):
        raise ZooError(f"{where}: its {MANIFEST} is not that of a zoo pipeline")
    return hashes


def _damaged(folder: Path, pinned: str | None) -> str | None:
    try:
        expected = ({MANIFEST: pinned} if pinned else {}) | _listed(folder, str(folder))
    except (ZooError, OSError):
        return MANIFEST
    wrong = (
        n for n, digest in expected.items() if not (folder / n).is_file() or sha256(folder / n) != digest
    )
    return next(wrong, None)
