"""One process that runs a workload in a wheel's environment, and is stopped between its turns."""

import contextlib
import json
import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wheelgap import cache
from wheelgap.environments.creating import Environment
from wheelgap.errors import EnvironmentLacks, ToolFailed
from wheelgap.measure.model import Turn
from wheelgap.measure.stretches import Length
from wheelgap.measure.workers.working_folder import WorkingFolders
from wheelgap.measure.workload import SCRIPTS
from wheelgap.system import process
from wheelgap.system.secrets import redact

# Of a workload's output, this much is kept, and this many lines are shown when it fails.
LOG_LIMIT_BYTES, LAST_LINES = 1 << 20, 8
# How often a turn is taken again if the machine stood still during it.
RETAKES = 2
# For a round's workers to end by themselves. Python with the largest packages needs about one.
ENDING_SECONDS = 3.0
_SERVER = SCRIPTS / "worker.py"
_POLL_SECONDS = 0.01
# Errors that older dependencies would not mend.
_SLIPS = ("NameError", "SyntaxError", "FileNotFoundError", "MemoryError", "OSError")
# A wait that overruns by this much shows that the whole machine stood still, as virtual ones do.
_PAUSE_SECONDS = 0.03


class WorkerFailed(ToolFailed):
    """The workload crashed, hung or raised an error."""


class Broke(WorkerFailed):
    """It crashed, or raised an error that is not plainly a slip in the workload itself."""


class Unsupported(WorkerFailed):
    """The wheel cannot run the workload as asked."""


@dataclass(frozen=True)
class Profiled:
    """What a worker did under a profiler."""

    turn: Turn  # the work that the profiler captured
    output: str  # of the worker and the profiler together


class Worker:
    """The harness's end of a worker's pipes. Get one from `launch`.

    Whatever waits for a reply raises `WorkerFailed` if the workload crashes, hangs or raises an
    error.
    """

    def __init__(
        self,
        child: subprocess.Popen[bytes],
        pipes: tuple[int, int],
        log: Path,
        patience: float,
        release: Callable[[], None],
    ) -> None:
        self.pid = child.pid
        self.scratch = log.parent
        self._child = child
        self._requests, self._replies = pipes
        self._log = log
        self._patience = patience
        self._asked = time.monotonic()
        self._paused = False
        self._release, self._is_discarded = release, False

    def turn(self, seconds: float = 0.0, variant: int = 0) -> Turn:
        """Whole turns of the workload, for at least that long."""
        self.send("turn", variant=variant, seconds=seconds)
        return Turn(**self.receive(seconds))

    def unpaused_turn(self, seconds: float, variant: int) -> Turn:
        """A turn, taken again if the harness itself was held up during it."""
        for _ in range(1 + RETAKES):
            self._paused = False
            turn = self.turn(seconds, variant)
            if not self._paused:
                break
        return turn

    def begin_stretch(self, length: Length, part: float, variant: int) -> None:
        """Start consecutive turns of `part` seconds, during which the process is never stopped."""
        self.send(
            "stretch", variant=variant, lead_in=length.lead_in, seconds=length.seconds, part=part
        )

    def end_stretch(self, length: Length) -> list[Turn]:
        """Wait for the stretch to end, and return its turns."""
        # The lead-in and the stretch may each end in a very slow turn.
        reply = self.receive(length.lead_in + length.seconds + self._patience)
        return [Turn(**turn) for turn in reply["turns"]]

    def send(self, action: str, **fields: object) -> None:
        """Resume the process, and have it call the `Server` method of that name."""
        self._signal(signal.SIGCONT)
        self._asked = time.monotonic()
        request = _request(action, **fields)
        # A worker that has died is reported by `receive`, with its output.
        with contextlib.suppress(BrokenPipeError):
            os.write(self._requests, request)

    def is_at_work(self, expected_seconds: float) -> bool:
        """Whether `receive` would have to wait. Its process is not waited for here."""
        self._bound_log()
        is_due = time.monotonic() > self._asked + expected_seconds + self._patience
        return not (self._is_discarded or is_due or select.select([self._replies], [], [], 0)[0])

    def receive(self, expected_seconds: float = 0.0) -> dict[str, Any]:
        """The reply, which may take that long and the patience. The process is then stopped."""
        if self._is_discarded:
            raise WorkerFailed("The workload had failed before.")
        reply: dict[str, Any] = json.loads(self._line(expected_seconds + self._patience))
        # Threads that spin or prefetch would otherwise do so in the other side's time.
        self._signal(signal.SIGSTOP)
        return _checked(reply, self.output, self.pid)

    def discard(self) -> None:
        """End it and remove its files now: one that has failed may have filled the disk."""
        self._is_discarded = True
        self._release()

    def has_ended_by(self, deadline: float) -> bool:
        """Wait for its end until a time of the monotonic clock."""
        while self._child.poll() is None and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS / 5)
        return self._child.poll() is not None

    def output(self) -> str:
        """What it has printed, up to the last `LOG_LIMIT_BYTES`."""
        with self._log.open("rb") as stream:
            stream.seek(max(0, self._log.stat().st_size - LOG_LIMIT_BYTES))
            return stream.read(LOG_LIMIT_BYTES).decode(errors="replace")

    def _line(self, seconds: float) -> bytes:
        deadline, line = self._asked + seconds, b""
        while not line.endswith(b"\n"):
            self._bound_log()
            began = time.monotonic()
            readable = select.select([self._replies], [], [], _POLL_SECONDS)[0]
            self._paused |= time.monotonic() - began > _POLL_SECONDS + _PAUSE_SECONDS
            if readable:
                if not (piece := os.read(self._replies, 1 << 16)):
                    raise self._failure(self._ending(), Broke)
                line += piece
            elif self._child.poll() is not None:
                raise self._failure(self._ending(), Broke)
            elif time.monotonic() > deadline:
                raise self._failure(
                    f"gave no answer in {seconds:.0f} s (if it is only slow, raise --budget)"
                )
        return line

    def _ending(self) -> str:
        try:
            code = self._child.wait(process.GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            return "closed its pipe to wheelgap"
        return f"crashed ({signal.strsignal(-code)})" if code < 0 else f"exited with code {code}"

    def _failure(self, what: str, kind: type[WorkerFailed] = WorkerFailed) -> WorkerFailed:
        return _failure(what, self.output(), self.pid, kind)

    def _bound_log(self) -> None:
        if self._log.stat().st_size > 8 * LOG_LIMIT_BYTES:
            self._log.write_text(self.output(), encoding="utf-8")

    def _signal(self, signum: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            if not self._is_discarded:
                os.killpg(self.pid, signum)


@contextlib.contextmanager
def launch(
    environment: Environment,
    variables: Mapping[str, str],
    patience: float,
    folders: WorkingFolders | None = None,
) -> Iterator[Worker]:
    """A worker that waits for its first request. `patience` is how long any one may take.

    With `folders`, it has a working folder and a temporary folder of its own.
    """
    with contextlib.ExitStack() as pipes, contextlib.ExitStack() as stack:
        log = stack.enter_context(cache.scratch()) / "output"
        cwd, variables = stack.enter_context(_own_folders(environment, variables, folders))
        (reads, requests), (replies, writes) = os.pipe(), os.pipe()
        pipes.callback(os.close, requests)
        pipes.callback(os.close, replies)
        command = environment.command("-u", _SERVER, str(reads), str(writes))
        try:
            with log.open("ab") as output:
                streams = {"stdout": output, "stderr": output, "pass_fds": (reads, writes)}
                spawned = process.spawn(command, env=variables, cwd=cwd, **streams)
                child = stack.enter_context(spawned)
        finally:
            os.close(reads)
            os.close(writes)
        yield Worker(child, (requests, replies), log, patience, stack.close)


def dismiss(workers: Sequence[Worker]) -> list[Worker]:
    """Let the workers end as Python programs do, all at once. Returns those that did not."""
    for each in workers:
        each.send("end")
    deadline = time.monotonic() + ENDING_SECONDS
    return [each for each in workers if not each.has_ended_by(deadline)]


@contextlib.contextmanager
def _own_folders(
    environment: Environment, variables: Mapping[str, str], folders: WorkingFolders | None
) -> Iterator[tuple[Path | None, Mapping[str, str]]]:
    """A worker's working folder, and its variables with a temporary folder that is its alone."""
    if not folders:
        yield None, variables
        return
    # Not in the cache, whose path may leave too little room for the name of a socket.
    given = variables.get("TMPDIR", "")
    parent = os.path.abspath(given) if os.access(given, os.W_OK) else tempfile.gettempdir()
    with folders.lent(environment.python) as cwd, process.temporary_folder(parent) as temporary:
        yield cwd, {**variables, "TMPDIR": temporary, "PWD": str(cwd)}


def profile(
    environment: Environment,
    variables: Mapping[str, str],
    prefix: process.Command,
    start: Callable[[Path], dict[str, object]],
    seconds: float,
    patience: float,
    folders: WorkingFolders | None = None,
) -> Profiled:
    """A worker under a profiler's command, which writes its profile only if both end by themselves.

    `start` gives the first request's fields for a scratch folder.
    """
    with cache.scratch() as folder, _own_folders(environment, variables, folders) as (cwd, env):
        requests, replies = folder / "requests", folder / "replies"
        requests.write_bytes(
            _request("start", **start(folder)) + _request("profile", seconds=seconds)
        )
        replies.touch()
        command = [*prefix, *environment.command("-u", _SERVER, requests, replies)]
        what = f"The workload under {Path(command[0]).name}"
        try:
            # A library may crash as Python ends, which costs nothing once the replies are in.
            done = process.run(
                command, what=what, env=env, cwd=cwd, timeout=patience + seconds, check=False
            )
        except ToolFailed as error:
            raise WorkerFailed(str(error)) from None
        output, lines = done.stdout + done.stderr, replies.read_bytes().splitlines()
    answers = [_checked(json.loads(line), lambda: output, os.getpid()) for line in lines]
    if len(answers) < 2:
        raise _failure(f"did not finish under {Path(command[0]).name}", output, os.getpid())
    return Profiled(Turn(**answers[1]), output)


def _request(action: str, **fields: object) -> bytes:
    return json.dumps({"do": action, **fields}, default=os.fspath).encode() + b"\n"


def _checked(reply: dict[str, Any], output: Callable[[], str], pid: int) -> dict[str, Any]:
    if "unsupported" in reply:
        raise Unsupported(reply["unsupported"])
    if "failed" in reply:
        raise _failure(reply["failed"], output(), pid, Broke)
    if "error" in reply:
        kind = WorkerFailed if reply["error"] in _SLIPS else Broke
        raise _failure(f"raised {reply['error']}", output(), pid, kind)
    return reply


def _failure(
    what: str, output: str, pid: int, kind: type[WorkerFailed] = WorkerFailed
) -> WorkerFailed:
    output = redact(output)
    last = f"Its last output:\n{_last_lines(output)}" if output.strip() else "It printed nothing."
    # The workload may have filled the disk.
    with contextlib.suppress(OSError, EnvironmentLacks):
        log = cache.new_log(f"worker-{time.strftime('%Y%m%d-%H%M%S')}-{pid}")
        log.write_text(output, encoding="utf-8")
        last += f"\n  Log: {log}"
    return kind(f"The workload {what}. {last}")


def _last_lines(output: str) -> str:
    """The end of what the workload printed, without the stack frames that would crowd it out."""
    lines = [line.rstrip()[:300] for line in output.splitlines() if line.strip()]
    frames = ("[bt]", "Stack trace", "^^", "~~")
    crash = next((at for at, line in enumerate(lines) if line.startswith("Fatal Python")), None)
    said = lines if crash is None else lines[: crash + 1]
    telling = [line for line in said if not line.lstrip().startswith(frames)]
    return "\n".join(f"    {line}" for line in telling[-LAST_LINES:])
