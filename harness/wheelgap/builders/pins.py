"""The exact packages behind a wheel that is being built again. Outside `using`, nothing is pinned.

They hold for every step of a route, so they are ambient instead of an argument of each.
"""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar

# Conda specs by environment ("grafted", "licensed", "RECIPE.build"), file names under "files", the
# keys of the recorded cell under "fields", and the cache's name for its profile under "profile".
Pins = Mapping[str, Sequence[str]]

_active: ContextVar[Pins | None] = ContextVar("pins", default=None)


@contextlib.contextmanager
def using(pins: Pins) -> Iterator[None]:
    """Apply a recorded wheel's pins to every build in the block."""
    token = _active.set(pins)
    try:
        yield
    finally:
        _active.reset(token)


def of(name: str) -> list[str]:
    """The pins under a name; none outside `using`."""
    return list((_active.get() or {}).get(name, ()))


def specs(name: str) -> list[str]:
    """An environment's pins as specs for the solver: "demo 1.3 0" becomes "demo ==1.3 0"."""
    return [pin.replace(" ", " ==", 1) for pin in of(name)]


def key() -> list[Pins]:
    """What a cache key gains, so that a pinned build is never served an unpinned one's result."""
    return [pins] if (pins := _active.get()) is not None else []
