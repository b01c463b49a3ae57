import hashlib
import tempfile
from pathlib import Path

import nox

ROOT = Path(__file__).parent.resolve()
BENCHMARKS = (
    "speed",
    "kernels",
    "scaling",
    "real_scans",
    "defects",
    "accuracy",
    "verdict",
    "slices",
    "visits",
)

nox.options.sessions = ["tests"]


def install_once(session: nox.Session) -> None:
    """Install the checkout unless that is done already, so that later runs need no network."""
    stamp = Path(session.virtualenv.location, "installed")
    state = hashlib.sha256(bytes(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if not stamp.exists() or stamp.read_text() != state:
        session.install("--editable", ".[dev]")
        stamp.write_text(state)


@nox.session(reuse_venv=True)
def tests(session: nox.Session) -> None:
    """Run the tests. Arguments after `--` go to pytest."""
    install_once(session)
    session.run("pytest", *session.posargs)


@nox.session(reuse_venv=True)
def benchmark(session: nox.Session) -> None:
    """Run every benchmark, or the one that is named after `--` with its options."""
    install_once(session)
    session.install("nnunetv2>=2.8")
    for name, *options in [session.posargs] if session.posargs else [[name] for name in BENCHMARKS]:
        session.run("python", "-m", f"tests.benchmarks.{name}", *options)


@nox.session(reuse_venv=True)
def docs(session: nox.Session) -> None:
    """Build the manual into `site/`, and fail on any warning. `-- serve` shows it in a browser instead."""
    # mkdocstrings reads the source without importing it, so zoo itself need not be installed.
    project = nox.project.load_toml(ROOT / "pyproject.toml")["project"]
    session.install(*project["optional-dependencies"]["docs"])
    session.run("mkdocs", *(session.posargs or ["build", "--strict"]))


@nox.session(reuse_venv=True)
def package(session: nox.Session) -> None:
    """Install the built wheel, then the git URL of the last commit, and run each outside the checkout."""
    with tempfile.TemporaryDirectory() as outside, session.chdir(outside):
        session.run("python", "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", outside, str(ROOT))
        (wheel,) = Path(outside).glob("*.whl")
        for number, source in enumerate((str(wheel), f"git+{ROOT.as_uri()}")):
            session.run("python", "-m", "pip", "uninstall", "--quiet", "--yes", "zoo")
            session.install(source)
            session.run("zoo", "run", "--pipeline", "collab-knee", "--output", str(number))
            if not Path(outside, str(number), "phantom", "labels.nii.gz").is_file():
                session.error(f"installed from {source}, zoo wrote no labels")
