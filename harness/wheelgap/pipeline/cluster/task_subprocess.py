"""One call of a task, in a process of its own.

That keeps its memory and its threads out of the Dask worker, and lets the worker end it.
"""

import contextlib
import fcntl
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from wheelgap import cache
from wheelgap.cache import failure_reasons
from wheelgap.errors import ToolFailed, WheelgapError
from wheelgap.pipeline.executor import Lost
from wheelgap.system import process, progress
from wheelgap.system.secrets import redact

# The worker's own path, so that the child finds the same wheelgap and not one in its folder.
_START = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import main; main(sys.argv[1])"


def run(
    call: bytes,
    alone: bool,
    say: Callable[[str], None],
    wanted: Callable[[], bool],
    env: Mapping[str, str] | None = None,
) -> object:
    """Make a pickled call in a child, and pass on its progress, for as long as it is `wanted`."""
    with cache.scratch() as folder:
        (folder / "call").write_bytes(pickle.dumps((call, alone)))
        command = [sys.executable, "-c", _START, str(folder), *sys.path]
        said = ""
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with process.spawn(command, env=env, **streams) as child:
            for piece in process.lines(child):
                if not wanted():
                    raise Lost("it is closing, or the run has ended")
                if text := redact(piece.decode(errors="replace")).rstrip():
                    say(said := text)
        if child.returncode < 0:
            raise Lost(f"its task {process.outcome(child.returncode)}")
        if child.returncode:
            raise ToolFailed(
                f"The task {process.outcome(child.returncode)}:\n{process.telling_lines(said)}"
            )
        result = pickle.loads((folder / "result").read_bytes())
    if isinstance(result, WheelgapError):
        raise result
    return result


def main(folder: str) -> None:
    call, alone = pickle.loads(Path(folder, "call").read_bytes())
    function, arguments = pickle.loads(call)
    try:
        with _turn(alone):
            result = function(*arguments)
    except Exception as error:
        result = explained(error, function.__name__)
    Path(folder, "result").write_bytes(pickle.dumps(result))


def explained(error: Exception, piece: str) -> WheelgapError:
    """An error that says all that the client needs, with any traceback in this machine's log."""
    return (
        error
        if isinstance(error, WheelgapError)
        else ToolFailed(failure_reasons.reason(error, piece))
    )


@contextlib.contextmanager
def _turn(alone: bool) -> Iterator[None]:
    """A run keeps its own tasks away from a timing; this keeps away those of other runs."""
    path = Path(tempfile.gettempdir(), f"wheelgap-{os.getuid()}.turn")
    descriptor = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        with progress.step("Waiting for another run's work on this host"):
            fcntl.flock(descriptor, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        yield
    finally:
        os.close(descriptor)
