"""`zoo new`: an installable package with one working plugin and its test."""

import keyword
import re
import sys
from importlib import metadata, resources
from pathlib import Path
from string import Template

from zoo_core.authoring import NETWORK_KINDS
from zoo_core.base.errors import UsageError
from zoo_core.base.files import PathLike, atomic
from zoo_core.interfaces.plugin import INTERFACE_VERSION
from zoo_core.registry import plugins


def new_plugin(kind: str, name: str, output: PathLike | None = None) -> Path:
    """Write the package into the new folder `output`, which is `./<name>` by default."""
    if kind not in NETWORK_KINDS:
        raise UsageError(f"there is no template for {kind!r}; choose from: {', '.join(NETWORK_KINDS)}")
    if not re.fullmatch("[a-z][a-z0-9]*([-_][a-z0-9]+)*", name):
        raise UsageError(f"{name!r} is no name for a package; use small letters, digits and hyphens")
    folder, module = Path(output or name), name.replace("-", "_")
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise UsageError(f"{folder} exists; name a new folder with --output")
    if _is_taken(kind, name, module):
        raise UsageError(f"{name!r} is the name of an installed plugin, package or module; choose another")
    values = {
        "kind": kind,
        "name": name,
        "module": module,
        "plugin": module.title().replace("_", "") + kind.title(),
        "base": f"{kind.title()}Plugin",
        "version": INTERFACE_VERSION,
    }
    files = {
        "pyproject.toml": "pyproject",
        "README.md": "readme",
        f"src/{module}/__init__.py": f"{kind}-plugin",
        f"src/{module}/network.py": f"{kind}-network",
        "tests/test_contract.py": "test",
    }
    texts = {
        target: Template(resources.files(__package__).joinpath(f"templates/{source}.txt").read_text("utf-8"))
        for target, source in files.items()
    }
    for target, text in texts.items():
        with atomic(folder / target) as path:
            path.write_text(text.substitute(values), "utf-8")
    return folder


def _is_taken(kind: str, name: str, module: str) -> bool:
    """Installing the package would replace or hide what has its name."""
    return (
        any(info.name == name for info in plugins.installed(kind))
        or keyword.iskeyword(module)
        or module in sys.stdlib_module_names
        or module in metadata.packages_distributions()
        or any(True for _ in metadata.distributions(name=name))
    )
