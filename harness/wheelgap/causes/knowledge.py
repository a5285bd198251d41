"""What a library's module can offer to an explanation. Light to import: see `wheelgap.registry`."""

from collections.abc import Callable
from dataclasses import dataclass

from wheelgap.introspect.model import Component


@dataclass(frozen=True)
class Switch:
    """An item of the topic "switches": `variables` turn a feature off in one of `components`.

    The feature is a copy's `trait`, or with none the whole component. `remedy` says how a copy that
    lacks it can get it. A feature that `needs_cores` does nothing on one core.
    """

    components: tuple[str, ...]
    subject: str
    variables: dict[str, str]
    remedy: Callable[[Component | None], str]
    trait: str | None = None
    needs_cores: bool = False


@dataclass(frozen=True)
class StandIn:
    """An item of the topic "stand_ins": a shared build of a library that a side has compiled in.

    `spec` gives the conda-forge package that is like that copy, or None if there is none.
    """

    component: str
    spec: Callable[[Component], str | None]
