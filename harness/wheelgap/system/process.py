"""The one place that starts subprocesses: sessions, time-outs, environment and logs."""

import atexit
import contextlib
import functools
import os
import re
import select
import shlex
import signal
import subprocess
import sys
import sysconfig
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wheelgap.errors import EnvironmentLacks, ToolFailed
from wheelgap.system import secrets, watchdog
from wheelgap.system.secrets import redact

Command = Sequence[str | Path]

GRACE_SECONDS = 2.0  # between SIGTERM and SIGKILL, for a child to tidy up
_TICK_MILLISECONDS = 200
_TELLING = re.compile(r"error|fatal|undefined reference|no space left|nothing provides", re.I)

_lock = threading.Lock()
_watchdog: subprocess.Popen[bytes] | None = None
_children: set[subprocess.Popen[bytes]] = set()
_closing = threading.Event()


class TimedOut(ToolFailed):
    """A tool was stopped because it ran out of time."""


@dataclass(frozen=True)
class Finished:
    """A tool's exit code, negative for a signal, and its output."""

    returncode: int
    stdout: str
    stderr: str


def telling_lines(output: str, count: int = 8) -> str:
    """The lines of a tool's output that best say why it failed, indented for a message."""
    lines = [line.rstrip()[:300] for line in redact(output).splitlines() if line.strip()]
    errors = [line for line in lines[:-3] if _TELLING.search(line) and "-Werror" not in line]
    chosen = errors[: count - 3] + lines[-3:] if errors else lines[-count:]
    return "\n".join(f"    {line}" for line in chosen)


def tool_environment() -> dict[str, str]:
    """The user's environment, with the programs installed beside wheelgap first on PATH."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
    return {**os.environ, "PATH": path}


@contextlib.contextmanager
def spawn(command: Command, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Start a child that, with all its descendants, outlives neither the block nor the harness.

    `options` go to `subprocess.Popen`.
    """
    options.setdefault("stdin", subprocess.DEVNULL)
    secrets.learn_environment(options.get("env") or os.environ)  # the child may print them
    with contextlib.ExitStack() as stack:
        with _holding_ctrl_c(), _lock:
            options["pass_fds"] = (*options.get("pass_fds", ()), _mark())
            if _closing.is_set():
                raise KeyboardInterrupt
            _tell_watchdog("")
            try:
                child = subprocess.Popen(list(map(str, command)), start_new_session=True, **options)
            except OSError as error:
                raise EnvironmentLacks(f"Cannot start {command[0]}: {error.strerror}.") from None
            stack.callback(_release, child)
            _children.add(child)
            _tell_watchdog(f"+{child.pid}\n")
        yield child


@contextlib.contextmanager
def temporary_folder(parent: str) -> Iterator[str]:
    """A TMPDIR for one child. Like the child, it outlives neither the block nor the harness."""
    folder = os.path.join(parent, f"wheelgap-{os.urandom(5).hex()}")
    with _lock:
        _tell_watchdog(f">{os.fsencode(folder).hex()}\n")
    try:
        os.mkdir(folder, 0o700)
        yield folder
    finally:
        watchdog.clear_temporary(folder)
        with _lock:
            _tell_watchdog(f"<{os.fsencode(folder).hex()}\n")


def run(
    command: Command,
    *,
    what: str,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    timeout: float | None = None,
    log: Path | None = None,
    check: bool = True,
) -> Finished:
    """Run a tool to its end. Its output is shown only if it fails.

    `what` names the step in messages. With `log`, both streams are appended to that file as they
    arrive, and are returned together as `stdout`.

    Raises `TimedOut`; `EnvironmentLacks` if it cannot start; and with `check`, `ToolFailed`.
    """
    with contextlib.ExitStack() as stack:
        write = stack.enter_context(_appending(log, command)) if log else None
        streams = {
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT if log else subprocess.PIPE,
        }
        child = stack.enter_context(spawn(command, env=env, cwd=cwd, **streams))
        try:
            out, err = _logged(child, write, timeout) if write else child.communicate(None, timeout)
            ending, failure = outcome(child.returncode), ToolFailed
        except subprocess.TimeoutExpired as late:
            out, err = late.stdout or b"", late.stderr or b""
            ending, failure, check = f"did not finish within {timeout:.0f} s", TimedOut, True
    if _closing.is_set():
        raise KeyboardInterrupt
    done = Finished(child.returncode, out.decode(errors="replace"), err.decode(errors="replace"))
    if check and ending:
        where = f"\n  Log: {log}" if log else ""
        raise failure(f"{what} {ending}:\n{telling_lines(done.stdout + done.stderr)}{where}")
    return done


def lines(child: subprocess.Popen[bytes]) -> Iterator[bytes]:
    """A spawned child's stdout until it ends, in whole lines. While it is silent, empty ones."""
    assert child.stdout
    poller, rest = select.poll(), b""
    poller.register(child.stdout, select.POLLIN)
    while True:
        if ended := child.poll() is not None:
            # What it left running would keep the pipe open.
            watchdog.kill_session(child.pid)
        if poller.poll(0 if ended else _TICK_MILLISECONDS):
            if not (piece := os.read(child.stdout.fileno(), 1 << 16)):
                break
            whole, newline, rest = (rest + piece).rpartition(b"\n")
            yield whole + newline
        elif ended:
            break
        else:
            yield b""
    yield rest
    while child.poll() is None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(_TICK_MILLISECONDS / 1000)
        yield b""


@contextlib.contextmanager
def interrupting() -> Iterator[None]:
    """End every child, and refuse new ones during the block, so that other threads unwind."""
    with _lock:
        _closing.set()
        children = list(_children)
    try:
        for child in children:
            _end(child)
        yield
    finally:
        _closing.clear()


def outcome(returncode: int) -> str:
    """How a process ended, as in "failed with exit code 1"; empty if it succeeded."""
    if returncode < 0:
        return f"was ended by a signal ({signal.strsignal(-returncode)})"
    return f"failed with exit code {returncode}" if returncode else ""


@contextlib.contextmanager
def _appending(log: Path, command: Command) -> Iterator[Callable[[str], None]]:
    """A function that appends text to a log, which starts with the command.

    Text is masked before it is written, since the harness may be killed at any moment.
    """
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab", buffering=0) as stream:

        def write(text: str) -> None:
            # On a full disk the tool's own complaint says more than ours about its log.
            with contextlib.suppress(OSError):
                stream.write(redact(text).encode(errors="replace"))

        write(f"$ {shlex.join(map(str, command))}\n")
        yield write


def _logged(
    child: subprocess.Popen[bytes], write: Callable[[str], None], timeout: float | None
) -> tuple[bytes, bytes]:
    started, output = time.monotonic(), bytearray()
    for piece in lines(child):
        if piece:
            output += piece
            write(piece.decode(errors="replace"))
        if timeout and child.returncode is None and time.monotonic() - started > timeout:
            raise subprocess.TimeoutExpired(child.args, timeout, bytes(output))
    return bytes(output), b""


@contextlib.contextmanager
def _holding_ctrl_c() -> Iterator[None]:
    """Put off one Ctrl-C until the block ends, so that no child is half started or half ended.

    By a handler, because children would inherit a signal mask.
    """
    handler, held = signal.getsignal(signal.SIGINT), []
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return

    def hold(signum: int, _: object) -> None:
        held.append(signum)
        signal.signal(signum, handler)

    signal.signal(signal.SIGINT, hold)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            handler(signal.SIGINT, None)


def _release(child: subprocess.Popen[bytes]) -> None:
    with _holding_ctrl_c():
        _end(child)
        for pipe in filter(None, (child.stdin, child.stdout, child.stderr)):
            with contextlib.suppress(OSError):
                pipe.close()
        with _lock:
            _children.discard(child)
            _tell_watchdog(f"-{child.pid}\n")


def _end(child: subprocess.Popen[bytes]) -> None:
    if child.poll() is None:
        watchdog.signal_session(child.pid, signal.SIGTERM)
        watchdog.signal_session(child.pid, signal.SIGCONT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(GRACE_SECONDS)
    watchdog.kill_session(child.pid)
    child.wait()


@functools.cache
def _mark() -> int:
    """A descriptor that every child inherits, by which the watchdog knows it from its birth."""
    reading, writing = os.pipe()
    os.close(writing)
    return reading


def _tell_watchdog(line: str) -> None:
    global _watchdog
    if _watchdog is None or _watchdog.poll() is not None:
        _watchdog = subprocess.Popen(
            [sys.executable, "-I", "-S", watchdog.__file__, str(os.getpid()), str(_mark())],
            pass_fds=[_mark()],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        atexit.register(_watchdog.communicate)
    assert _watchdog.stdin
    _watchdog.stdin.write(line.encode())
