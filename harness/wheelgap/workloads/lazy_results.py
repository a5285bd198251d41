"""Finishes the work behind a result that only promises it, such as a generator or a future."""

from __future__ import annotations

import itertools
import time
from collections.abc import AsyncIterator, Awaitable, Iterator
from typing import Any

# An iterator that goes on for more items or seconds than this is taken to have no end.
MOST_ITEMS, MOST_SECONDS = 20_000_000, 20.0
# The methods by which arrays that are computed in the background are waited for.
_WAITS = ("block_until_ready", "wait_to_read")
_loop: Any = None


def is_lazy(value: Any) -> bool:
    if isinstance(value, (Iterator, AsyncIterator)):
        return not hasattr(value, "read")  # to open a file is a whole piece of work
    return isinstance(value, Awaitable) or any(
        hasattr(type(value), name) for name in ("add_done_callback", *_WAITS)
    )


def read(value: Any) -> Any:
    """What a lazy value stands for: an iterator's items as a list, or a future's result."""
    if isinstance(value, Iterator):
        return list(value)
    if isinstance(value, (Awaitable, AsyncIterator)):
        return _event_loop().run_until_complete(_awaited(value))
    if hasattr(value, "add_done_callback"):
        return value.result()
    for name in _WAITS:
        getattr(value, name, lambda: None)()
    return value


def read_if_finite(value: Any) -> Any:
    """As `read`, for any value. Raises `NotImplementedError` for an iterator with no end."""
    if not is_lazy(value):
        return value
    if not isinstance(value, Iterator):
        return read(value)
    items: list[Any] = []
    deadline, step = time.monotonic() + MOST_SECONDS, 1
    while len(items) < MOST_ITEMS and time.monotonic() < deadline:
        wanted = len(items) + step
        items += itertools.islice(value, step)
        if len(items) < wanted:
            return items
        step += step // 4 + 1
    raise NotImplementedError(
        "The statement returns an iterator that does not seem to end, so it is not clear how much "
        "work is meant. Take a part of it, as in list(itertools.islice(..., 100))."
    )


async def _awaited(value: Any) -> Any:
    return await value if isinstance(value, Awaitable) else [item async for item in value]


def _event_loop() -> Any:
    global _loop
    if _loop is None:
        import asyncio

        _loop = asyncio.new_event_loop()
    return _loop
