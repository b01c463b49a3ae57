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
    """Write an installable package with one working plugin and its test, like `zoo new`.

    Args:
        kind: `localizer`, `backbone`, `skip`, `fuser` or `discriminator`.
        name: The name of the package and of its plugin, in small letters, digits and hyphens.
        output: A new or empty folder for the package. The default is `./<name>`.

    Returns:
        The package's folder.

    Raises:
        UsageError: If the kind is unknown, the name is invalid or taken, or the folder holds something.

    Examples:
        >>> from zoo_core import new_plugin
        >>> folder = new_plugin("backbone", "my-net")
        >>> sorted(path.name for path in folder.iterdir())
        ['README.md', 'pyproject.toml', 'src', 'tests']
    """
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
    """Tell whether installing the package would replace or hide something of the same name."""
    return (
        any(info.name == name for info in plugins.installed(kind))
        or keyword.iskeyword(module)
        or module in sys.stdlib_module_names
        or module in metadata.packages_distributions()
        or any(True for _ in metadata.distributions(name=name))
    )
