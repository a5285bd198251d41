"""Nox sessions for a matrix. Arguments after `--` go to the command that a session runs."""

import logging
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import nox

from wheelgap import matrix as matrices
from wheelgap.errors import WheelgapError
from wheelgap.matrix import Matrix, Pair
from wheelgap.system import devices
from wheelgap.system.secrets import redact
from wheelgap.system.text import printable

# What nox allows a command after Ctrl-C. Its default is too short to end workers and builds.
SECONDS_TO_STOP = 15
# nox makes every session on each start, which takes seconds for this many cells or pairs.
MOST_PARAMETERS = 5000

Item = TypeVar("Item")
Launch = Callable[[nox.Session, Sequence[str]], object]


def _beside_nox(session: nox.Session, arguments: Sequence[str]) -> None:
    command = [sys.executable, "-Pm", "wheelgap", *arguments]
    # nox would mix progress into stdout, where --json promises one document.
    session.run(*command, stderr=None, interrupt_timeout=SECONDS_TO_STOP)


def define(
    matrix: str | os.PathLike[str] = matrices.DEFAULT_PATH, *, launch: Launch = _beside_nox
) -> None:
    """Add `run`, `build`, `inspect`, `check`, `bench`, `explain` and `replay` to the noxfile.

    `launch` runs the `wheelgap` command with the given arguments.
    """
    loaded = _load(Path(matrix))
    chosen = [] if loaded.path == matrices.DEFAULT_PATH else [f"--matrix={loaded.path}"]
    cells = [nox.param(cell.id, id=cell.id) for cell in _few(loaded, loaded.cells, "cell")]
    named = [entry.name for entry in loaded.compare if entry.name]
    names = [nox.param(name, id=name) for name in _few(loaded, named, "comparison")]
    # A pair that the default run has takes its workloads from there.
    both = (matrices.pairs(loaded, loaded.cells, asked, accelerated=True) for asked in (named, ()))
    compared = {_name(pair): pair for found in both for pair in found}
    pairs = [nox.param(compared[name], id=name) for name in _few(loaded, [*compared], "pair")]
    logging.getLogger("nox").addFilter(_without_secrets)
    register = nox.session(venv_backend="none")

    def call(session: nox.Session, *arguments: str) -> None:
        launch(session, [*arguments, *chosen, *session.posargs])

    @register
    def run(session: nox.Session) -> None:
        """Build, inspect, gate, time and explain the default cells."""
        call(session, "run")

    @register
    @nox.parametrize("cell", cells)
    def build(session: nox.Session, cell: str) -> None:
        """Build the wheel."""
        call(session, "build", cell)

    @register
    @nox.parametrize("cell", cells)
    def inspect(session: nox.Session, cell: str) -> None:
        """Show what is inside."""
        call(session, "inspect", cell)

    @register
    @nox.parametrize("cell", cells)
    def check(session: nox.Session, cell: str) -> None:
        """Apply the release gate."""
        call(session, "check", cell)

    @register
    @nox.parametrize("pair", pairs)
    def bench(session: nox.Session, pair: Pair) -> None:
        """Time the second against the first."""
        call(session, "bench", *_sides(session, pair))

    @register
    @nox.parametrize("pair", pairs)
    def explain(session: nox.Session, pair: Pair) -> None:
        """Name the causes of the gap."""
        call(session, "explain", *_sides(session, pair))

    @register
    @nox.parametrize("name", names)
    def replay(session: nox.Session, name: str) -> None:
        """Run a named comparison."""
        call(session, "run", "--compare", name)


def _load(path: Path) -> Matrix:
    try:
        return matrices.load(path)
    except WheelgapError as error:
        # The sessions that need no matrix still work, and `run` fails with this message.
        print(printable(str(error)), file=sys.stderr)
        return Matrix(path, (), ())


def _without_secrets(record: logging.LogRecord) -> bool:
    """Mask credentials in nox's log.

    nox logs each command that it runs, with the settings of a comparison's sides.
    """
    record.msg, record.args = redact(record.getMessage()), None
    return True


def _few(matrix: Matrix, items: Sequence[Item], what: str) -> Sequence[Item]:
    """The items, or none and a message if they are too many to get sessions of their own."""
    if len(items) <= MOST_PARAMETERS:
        return items
    print(
        printable(
            f"{matrix.path} has over {MOST_PARAMETERS:,} {what}s, so there is no session for each. "
            "Use `nox -s run -- ARGUMENTS`, or the `wheelgap` command."
        ),
        file=sys.stderr,
    )
    return ()


def _name(pair: Pair) -> str:
    return redact(
        f"{pair.baseline.id} {pair.candidate_label}"
    ) + f" {pair.device}" * devices.is_accelerator(pair.device)


def _sides(session: nox.Session, pair: Pair) -> list[str]:
    chosen = any(argument.startswith("--workload") for argument in session.posargs)
    workloads = [] if chosen else [f"--workload={name}" for name in pair.workloads]
    device = [f"--device={pair.device}"] if pair.device else []
    return [pair.baseline.id, pair.candidate_label, *workloads, *device]
