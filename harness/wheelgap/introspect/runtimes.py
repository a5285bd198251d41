"""The run times of accelerators, which wheels leave to their environment."""

import fnmatch
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from wheelgap import registry
from wheelgap.environments.creating import Libraries
from wheelgap.introspect.model import Fingerprint
from wheelgap.system.devices import Accelerator


@dataclass(frozen=True)
class Runtime:
    """What is known of one. A library lists it under `runtimes`.

    - `left_out` has patterns for its libraries, which no wheel bundles.
    - `supply` installs those that a target needs. Its flag says that a real device is to be used.
    - `mismatch` says why a target cannot run on one of these devices, if it cannot.
    """

    name: str
    left_out: tuple[str, ...]
    supply: Callable[[Fingerprint, bool], Libraries]
    mismatch: Callable[[Fingerprint, Sequence[Accelerator]], str | None]


def known() -> tuple[Runtime, ...]:
    return registry.collect("runtimes", Runtime)


def left_out() -> list[str]:
    """The glob patterns of all libraries that the environment supplies."""
    return [pattern for each in known() for pattern in each.left_out]


def is_left_out(library: str) -> bool:
    """Whether a needed library is one that the environment supplies, and no wheel."""
    return any(fnmatch.fnmatchcase(library, pattern) for pattern in left_out())
