"""`zoo pull` and `zoo push`."""

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from zoo_core.base.errors import UsageError
from zoo_core.base.files import PathLike, atomic
from zoo_core.registry import entries
from zoo_core.registry.config import PipelineConfig
from zoo_core.registry.overrides import merge
from zoo_core.store.catalogue import resolve
from zoo_core.store.hub import talking_to_hub
from zoo_core.store.manifest import CARD, MANIFEST, Manifest, plugin_versions, read_manifest, verified_bytes
from zoo_core.store.pulling import Address

_FRONT_MATTER = "---\nlibrary_name: zoo\npipeline_tag: image-segmentation\ntags: [medical, mri, 3d]\n---\n\n"


@dataclass(frozen=True)
class Published:
    """Where `push` has put a pipeline.

    Examples:
        >>> from pathlib import Path
        >>> from zoo_core import list_pipelines, push, using_registry
        >>> published = push("my-run", "someone/blobs")
        >>> _ = Path("shared.yaml").write_text(published.entry)
        >>> with using_registry("shared.yaml"):
        ...     print(list_pipelines()[-1]["location"])
        hub
    """

    address: str
    """`hf://owner/name@commit`, which `load_pipeline` takes."""
    private: bool
    """Whether the repository is private."""
    entry: str
    """The text of a registry file whose entry pins exactly these weights."""


def pull(pipeline: PathLike, output: PathLike | None = None) -> Path:
    """Fetch a pipeline and verify it, so that it then works offline.

    Args:
        pipeline: `hf://owner/name[@revision]`, a name in the registry, or a pipeline folder. A branch is
            fetched at its newest commit.
        output: A new folder to copy the pipeline to, for carrying it to another machine.

    Returns:
        The pipeline's folder, which is `output` if that is given.

    Raises:
        UsageError: If `output` exists, or the pipeline has no weights.
        ZooError: If the Hub cannot be reached, or a file does not have its hash.

    Examples:
        >>> from zoo_core import pull, push
        >>> address = push("my-run", "someone/blobs").address
        >>> sorted(path.name for path in pull(address, "copy").iterdir())
        ['README.md', 'agent-blob.safetensors', 'config.json', 'localizer.safetensors']
    """
    if output is not None and Path(output).exists():
        raise UsageError(f"{output} exists; name a new folder")
    folder = resolve(pipeline, refresh=True).trained()
    if output is None:
        return folder
    with atomic(Path(output)) as copy:
        copy.mkdir()
        for name, digest in read_manifest(folder).sha256.items():
            (copy / name).write_bytes(verified_bytes(folder / name, digest))
        for name in (name for name in (MANIFEST, CARD) if (folder / name).exists()):
            shutil.copyfile(folder / name, copy / name)
    return Path(output)


def push(pipeline: PathLike, repository: str, public: bool = False) -> Published:
    """Publish a pipeline on the Hugging Face Hub.

    It uploads the weights, the config and the card, and nothing else of a run. Of a data set's options, only
    those that its plugin calls public stay in the config.

    Args:
        pipeline: The folder of a finished run, or a name in the registry.
        repository: `owner/name`. The repository is made if it does not exist.
        public: Whether a new repository is public. It is also needed to push to one that is public already.

    Returns:
        The address of the new commit, and a registry entry that pins it.

    Raises:
        UsageError: If the pipeline has no weights, or the repository is public and `public` is false.
        ZooError: If the Hub cannot be reached or refuses.

    Examples:
        >>> from zoo_core import push
        >>> published = push("my-run", "someone/blobs")
        >>> published.address, published.private
        ('hf://someone/blobs@...', True)
    """
    address, folder = Address.parse(repository), resolve(pipeline).trained()
    if "@" in repository:
        raise UsageError("a push makes a new revision; name the repository without one")
    manifest = _without_local_details(read_manifest(folder))
    card = (folder / CARD).read_text("utf-8") if (folder / CARD).exists() else f"# {manifest.name}\n"
    use = f"\n## Use\n\n    zoo run --pipeline hf://{address.repository} SCAN\n"
    files = {name: verified_bytes(folder / name, digest) for name, digest in manifest.sha256.items()}
    files[MANIFEST] = manifest.as_text().encode()
    files[CARD] = (card if card.startswith("---") else _FRONT_MATTER + card + use).encode()
    with talking_to_hub(f"hf://{address.repository}"):
        from huggingface_hub import CommitOperationAdd, HfApi

        api = HfApi()
        api.create_repo(address.repository, private=not public, exist_ok=True)
        private = bool(api.repo_info(address.repository).private)
        if not private and not public:
            raise UsageError(f"{address.repository} exists and is public; add --public to publish there")
        additions = [CommitOperationAdd(name, content) for name, content in files.items()]
        commit = api.create_commit(
            address.repository, additions, commit_message=f"Publish {manifest.name}"
        ).oid
    weights = {
        "hub": address.repository,
        "revision": commit,
        "sha256": hashlib.sha256(files[MANIFEST]).hexdigest(),
    }
    name = address.repository.partition("/")[2]
    name = address.repository.replace("/", "-") if name in entries.current().names() else name
    entry = {"version": 1, "pipelines": {name: _settings(manifest) | {"weights": weights}}}
    text = yaml.safe_dump(entry, sort_keys=False, default_flow_style=None, width=110)
    return Published(str(Address(address.repository, commit)), private, text)


def _without_local_details(manifest: Manifest) -> Manifest:
    """A data set's options may hold paths or names of cases, so only those that it calls public stay."""
    settings = manifest.pipeline.model_dump(mode="json")
    training = manifest.pipeline.training
    places = ((settings["training"], "data", training.data), (settings["training"], "mix", training.mix))
    for section, key, component in (*places, (settings, "example", manifest.pipeline.example)):
        options = component and component.plugin.public_options()
        section[key] = (
            None if component is None or options is None else {"name": component.name, "options": options}
        )
    config = PipelineConfig.model_validate(settings)
    plugins = {key: version for key, version in manifest.plugins.items() if key in plugin_versions(config)}
    return manifest.model_copy(update={"pipeline": config, "plugins": plugins})


def _settings(manifest: Manifest) -> dict[str, Any]:
    """Express the settings as changes to the entry that they were trained from, or else in full."""
    whole, known = manifest.pipeline.model_dump(mode="json"), entries.current()
    if manifest.name not in known.names():
        return whole
    base = known.entry(manifest.name).config.model_dump(mode="json")
    changes = _changes(base, whole)
    return {"extends": manifest.name, **changes} if merge(base, changes) == whole else whole


def _changes(base: Any, new: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(new, dict)) or base.get("name") != new.get("name"):
        return new
    return {key: _changes(base.get(key), value) for key, value in new.items() if base.get(key) != value}
