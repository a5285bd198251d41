"""Progress on stderr: live bars on a terminal, plain lines in a log."""

import contextlib
import functools
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from wheelgap.system.text import printable

if TYPE_CHECKING:
    from wheelgap.system.progress_bars import Bars

QUIET_SECONDS = 1.0  # a shorter step would only flicker
# A log gets a first line once a reader may wonder, and then few enough to stay short.
FIRST_LOG_SECONDS, LOG_INTERVAL_SECONDS = 5.0, 30.0
TICK_SECONDS = 0.25
_LOGGERS = ("httpx2", "httpcore2", "asyncio", "filelock", "auditwheel", "charset_normalizer", "PIL")

Fraction = Callable[[], float | None]


@dataclass(eq=False)
class _Step:
    title: str
    detail: Callable[[], str]
    fraction: Fraction | None
    started: float
    thread: int
    logged_at: float = FIRST_LOG_SECONDS - LOG_INTERVAL_SECONDS

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    @property
    def state(self) -> str:
        return ", ".join(filter(None, [duration(self.elapsed), self.detail()]))


_lock = threading.RLock()
_running: list[_Step] = []
_ticker: threading.Thread | None = None
_bars: "Bars | None" = None


def duration(seconds: float) -> str:
    """A time as people read it: "45 s" or "2 min 05 s"."""
    whole = round(seconds)
    return f"{whole} s" if whole < 90 else f"{whole // 60} min {whole % 60:02d} s"


def note(message: str) -> None:
    """Write a line that stays. Any bars are drawn again below it."""
    with _lock:
        _erase()
        _write(f"{printable(message)}\n")


@functools.cache
def note_once(message: str, _scope: object = None) -> None:
    """A note that this process does not repeat within a scope, such as one cache."""
    note(message)


@contextlib.contextmanager
def step(
    title: str, detail: Callable[[], str] = str, fraction: Fraction | None = None
) -> Iterator[None]:
    """Show that a step is running, unless it ends within a second.

    `detail` says in words how far it has got, and `fraction` as a number from 0 to 1, or None
    while that is unknown. Another thread calls both, a few times a second.
    """
    global _ticker
    this = _Step(title, detail, fraction, time.monotonic(), threading.get_ident())
    with _lock:
        _running.append(this)
        if _ticker is None:
            _ticker = threading.Thread(target=_tick, daemon=True)
            _ticker.start()
    outcome = "stopped after"
    try:
        yield
        outcome = "done in"
    finally:
        with _lock:
            _running.remove(this)
            if this.elapsed >= QUIET_SECONDS:
                note(f"{title}: {outcome} {duration(this.elapsed)}")


def quieten_libraries() -> None:
    """Let our libraries log only warnings, unless the calling program has set their levels.

    nox shows every logger's debug lines, and the HTTP client's hold URLs with their tokens.
    """
    import logging

    for logger in map(logging.getLogger, _LOGGERS):
        if logger.level == logging.NOTSET:
            logger.setLevel(logging.WARNING)


def _tick() -> None:
    global _ticker
    while True:
        time.sleep(TICK_SECONDS)
        with _lock, contextlib.suppress(OSError):
            if not _running:
                _ticker = None
                return
            innermost = {one.thread: one for one in _running if one.elapsed >= QUIET_SECONDS}
            if innermost:
                (_draw if _is_terminal() else _log)(list(innermost.values()))


def _is_terminal() -> bool:
    return sys.stderr.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")


def _log(steps: list[_Step]) -> None:
    for one in steps:
        if one.elapsed - one.logged_at >= LOG_INTERVAL_SECONDS:
            one.logged_at = one.elapsed
            _write(printable(f"{one.title} … {one.state}") + "\n")


def _draw(steps: list[_Step]) -> None:
    from wheelgap.system.progress_bars import Bars

    global _bars
    _bars = _bars or Bars()
    _bars.draw([(one.title, one.fraction() if one.fraction else None, one.state) for one in steps])


def _erase() -> None:
    global _bars
    if _bars:
        _bars.erase()
        _bars = None


def _write(text: str) -> None:
    sys.stderr.write(text)
    sys.stderr.flush()
