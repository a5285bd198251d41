# /// script
# requires-python = ">=3.11"
# dependencies = ["nox>=2025.2.9", "packaging>=24", "pyyaml>=6"]
# ///
"""Sessions parametrised from matrix.yaml. Arguments after `--` go to the command that one runs."""

import hashlib
import os
import sys
from pathlib import Path

import nox

sys.path.insert(0, str(Path(__file__).parent / "harness"))

from wheelgap import sessions

nox.options.default_venv_backend = "none"
nox.options.sessions = ["run"]

# One environment serves every session, so that a long matrix is not installed once per cell.
ENVIRONMENT = Path(".nox", "wheelgap")


def call(session: nox.Session, program: str, *arguments: str, group: str | None = None) -> None:
    """Run a program of the shared environment, installed first if pyproject.toml has changed."""
    project = nox.project.load_toml("pyproject.toml")
    digest = hashlib.sha256(repr(project).encode()).hexdigest()[:12]
    if not (ENVIRONMENT / "bin/pip").exists():
        session.run(sys.executable, "-m", "venv", "--clear", str(ENVIRONMENT))
    for part in filter(None, ["wheelgap", group]):
        if not (stamp := ENVIRONMENT / f"{part}-{digest}").exists():
            wanted = nox.project.dependency_groups(project, part) if part == group else ["-e", "."]
            session.run(ENVIRONMENT / "bin/pip", "install", "--no-compile", *wanted, silent=True)
            stamp.touch()
    session.run(
        ENVIRONMENT / "bin" / program,
        *arguments,
        stderr=None,
        interrupt_timeout=sessions.SECONDS_TO_STOP,
    )


sessions.define(launch=lambda session, arguments: call(session, "wheelgap", *arguments))


@nox.session
def tests(session: nox.Session) -> None:
    """Run the quick tests. Arguments go to one plain pytest."""
    # One more than the cores, since many tests wait for a child process.
    count = min(len(os.sched_getaffinity(0)) + 1, 6)
    side_by_side = [f"--numprocesses={count}", "--dist=worksteal"]
    call(session, "pytest", *(session.posargs or side_by_side), group="test")


@nox.session
def e2e(session: nox.Session) -> None:
    """Run the end-to-end tests, which download wheels and build one OpenCV."""
    call(session, "pytest", "-m", "e2e", "--durations=10", *session.posargs, group="test")


@nox.session
def gpu(session: nox.Session) -> None:
    """Run the tests that need an NVIDIA GPU."""
    call(session, "pytest", "-m", "gpu", "-rs", "--durations=10", *session.posargs, group="test")


@nox.session
def gpu_bundle(session: nox.Session) -> None:
    """Write dist/gpu-bundle, which runs the GPU tests on a machine with no network."""
    call(session, "python", "tests/gpu/bundle/make.py", *(session.posargs or ["dist/gpu-bundle"]))


@nox.session
def lint(session: nox.Session) -> None:
    """Check style, formatting and the order of imports between packages."""
    call(session, "ruff", "check", group="lint")
    call(session, "ruff", "format", "--check", group="lint")
    call(session, "lint-imports", group="lint")


@nox.session
def typecheck(session: nox.Session) -> None:
    """Check the source with mypy."""
    call(session, "mypy", group="typecheck")


@nox.session
def benchmark(session: nox.Session) -> None:
    """Run a script of benchmarks/, as in `nox -s benchmark -- main_job`."""
    name, *arguments = session.posargs or ["main_job"]
    call(session, "python", f"benchmarks/{name}.py", *arguments)
