"""Features that only one side's compiled-in library has, and that a variable switches off."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from wheelgap import registry
from wheelgap.causes.difference import ABSENT, Difference, Edit, Sides, Value, any_of, by_side
from wheelgap.causes.knowledge import Switch
from wheelgap.causes.model import Spot
from wheelgap.causes.profiling.footprint import Footprint
from wheelgap.introspect.model import Component
from wheelgap.measure.model import Side

SWITCHES = registry.collect("switches", Switch)


def find(sides: Sides) -> Iterator[Difference]:
    """A difference for each switch whose feature only one side has.

    A library in a file of its own is left out: it is swapped whole, with the feature as a reason.
    """
    has_cores = any(each.threads.cores > 1 for each in sides.observed)
    for switch in (each for each in SWITCHES if has_cores or not each.needs_cores):
        copies = [_copy(footprint, switch) for footprint in sides.footprints]
        having = [has(found and found[1], switch) for found in copies]
        is_set = any(side.variables.keys() & switch.variables for side in sides.settings)
        if is_set or set(having) != {True, False}:
            continue
        at = having.index(True)
        own = copies[at]
        assert own
        lacking = other[1] if (other := copies[1 - at]) else None
        if switch.trait and any(each and each[1].linkage != "static" for each in copies):
            continue
        edit = Edit(at, functools.partial(_switched, switch), may_be_ignored=True)
        values = Value.of(own[1]), ABSENT
        if lacking:
            values = _noted(values[0], "with it"), _noted(Value.of(lacking), "without it")
        yield Difference(
            f"feature:{switch.subject}",
            "feature",
            (lacking or own[1]).name,
            switch.subject,
            by_side(at, *values),
            by_side(at, switch.remedy(lacking), f"Do without {switch.subject}"),
            any_of(edit),
            functools.partial(_is_in, switch),
            must_run=True,
            inside=frozenset(found[0] for found in copies if found),
        )


def has(copy: Component | None, switch: Switch) -> bool | None:
    """Whether a copy has the feature; None if that is not known."""
    if not switch.trait:
        return copy is not None
    value = copy.traits.get(switch.trait) if copy else None
    return None if value is None else bool(value) and value != "none"


def _noted(value: Value, note: str) -> Value:
    return Value(value.name, f"{value.version} {note}" if value.version else note)


def _copy(footprint: Footprint, switch: Switch) -> tuple[Path, Component] | None:
    held = ((file, footprint.build(file).active(*switch.components)) for file in footprint.holders)
    return next(((file, copy) for file, copy in held if copy), None)


def _switched(switch: Switch, side: Side) -> Side:
    return replace(side, variables=side.variables | switch.variables)


def _is_in(switch: Switch, spot: Spot) -> bool:
    return spot.component in switch.components
