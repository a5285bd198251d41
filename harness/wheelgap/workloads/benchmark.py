"""The script behind a benchmark of a suite. It times what suite.py has been handed."""

from __future__ import annotations

import itertools
import sys
import time
from typing import Any

timed = sys.modules["wheelgap_suite"].timed

# Reading the clock around each call of a very short function would hide most of a gap.
BATCH_SECONDS, MOST_CALLS = 0.0003, 4096


def setup(context: Any) -> int:
    """How many calls make a turn."""
    count = 1
    # A slow first call may have had imports to do, so only a second one shows that it is slow.
    while not timed.renew and count < MOST_CALLS:
        began = time.perf_counter()
        turn(count)
        if time.perf_counter() - began >= BATCH_SECONDS:
            break
        count *= 2
    return count


def turn(count: int) -> int:
    function, args, kwargs = timed.function, timed.args, timed.kwargs
    for _ in itertools.repeat(None, count):
        function(*args, **kwargs)
    return count


def _renew(count: int) -> None:
    timed.args, timed.kwargs = timed.renew()


before_turn = _renew if timed.renew else None
