"""How two values differ, each judged as the kind of thing that it is."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from wheelgap import registry
from wheelgap.measure.model import Outputs
from wheelgap.measure.outputs import floats
from wheelgap.measure.outputs.floats import Errors, Tolerance, Values
from wheelgap.measure.outputs.samples import Part, Parts

RELATIVE, NETWORK, HALF = "relative", "relative, network", "relative, float16"

TOLERANCES = {
    RELATIVE: Tolerance(1e-5, 1e-3),
    # Rounding errors grow from layer to layer, and float16 starts with large ones.
    NETWORK: Tolerance(1e-3, 5e-2),
    HALF: Tolerance(1e-2, 0.25),
}


@dataclass(frozen=True)
class OutputUnit:
    """A plug-in's way to judge arrays of integers or floats, which a script names in `UNIT`."""

    name: str
    most_mean_error: float  # outputs differ from this on
    # Of two arrays that have one shape and type, and are NaN or infinite in the same places.
    errors: Callable[[Values, Values], Errors]
    # Whether a part of a larger output is in this unit, and not something returned beside it.
    applies_to: Callable[[Values], bool]
    # Whether an array of integers is plainly in this unit, though its script names none.
    recognises: Callable[[Values], bool]


def unknown(reason: str) -> Outputs:
    """The result for outputs that could not be compared."""
    return Outputs(None, None, f"outputs not compared: {reason}")


def between(a: Parts, b: Parts, unit: str | None) -> Outputs:
    """The first part that differs, or else the one that comes closest to it.

    `unit` is the script's word on what its arrays hold; with None, their types decide.
    """
    offered = _offered()
    if unit not in (None, *TOLERANCES, *offered):
        unit = "exact"
    inexact = []
    for place in a | b:
        if place in a and place in b:
            # What is returned beside images, such as their labels, has no grey levels.
            is_beside = unit in offered and place and not _is_in(offered[unit], a[place])
            found = _part(a[place], b[place], None if is_beside else unit)
        else:
            found = _differ(f": only {'A' if place in a else 'B'} has it")
        if place and not found.identical:
            found = replace(found, summary=f"{found.summary}, at {place}")
        if not found.equal:
            return found
        inexact += [] if found.identical else [found]
    if inexact:
        return max(inexact, key=lambda e: (e.mean_difference or 0) / _most_mean_error(str(e.unit)))
    if all(not isinstance(part.value, str) and not part.value.size for part in a.values()):
        return unknown("the sample is empty")
    return _identical(_unit(a[""], b[""], unit) if "" in a else unit)


def _identical(unit: str | None) -> Outputs:
    return Outputs(True, True, "outputs identical", 0.0, 0.0, unit)


def _differ(how: str) -> Outputs:
    return Outputs(False, False, f"outputs differ{how}")


def _part(one: Part, other: Part, chosen: str | None) -> Outputs:
    a, b = one.value, other.value
    if isinstance(a, str) or isinstance(b, str):
        left, right = (each if isinstance(each, str) else "numbers" for each in (a, b))
        return _identical(None) if left == right else _differ(f": {left} against {right}")
    if a.shape != b.shape:
        return _differ(f" in shape: {a.shape}, {b.shape}")
    if a.dtype != b.dtype and object not in (a.dtype, b.dtype):
        return _differ(f" in type: {a.dtype}, {b.dtype}")
    if a.dtype.kind in "mM":
        a, b = a.view(np.int64), b.view(np.int64)  # so that NaT equals itself
    unit = _unit(one, other, chosen)
    if unit == "exact":
        same = (a == b) | ((a != a) & (b != b))
        return (
            _identical(unit) if same.all() else _differ(f" in {(~same).sum()} of {a.size} values")
        )
    if not all(np.array_equal(_oddities(x), _oddities(y)) for x, y in _components(a, b)):
        return _differ(" in where they are NaN or infinite")
    if all(np.array_equal(x, y, equal_nan=True) for x, y in _components(a, b)):
        return _identical(unit)
    if unit not in TOLERANCES:
        return _verdict(_offered()[unit].errors(a, b), unit)
    members = tuple(sorted({*one.members, *other.members}))
    return _verdict(floats.errors(a, b, TOLERANCES[unit], members), unit)


def _unit(one: Part, other: Part, chosen: str | None) -> str:
    """A key of `TOLERANCES`, the name of a plug-in's unit, "exact" or "bytes"."""
    a, b, offered = one.value, other.value, _offered()
    if isinstance(a, str) or isinstance(b, str):
        return "bytes"
    if a.dtype.kind in "fc" and b.dtype.kind in "fc":
        return HALF if a.dtype == np.float16 and chosen not in offered else chosen or RELATIVE
    if a.dtype.kind not in "iu" or a.dtype != b.dtype:
        return "exact"
    if not (chosen or one.is_indexed or other.is_indexed):
        fitting = (each for each in offered.values() if each.recognises(a) and each.recognises(b))
        chosen = next((each.name for each in fitting), None)
    return chosen if chosen in offered else "exact"


def _offered() -> dict[str, OutputUnit]:
    return {each.name: each for each in registry.collect("output_units", OutputUnit)}


def _is_in(unit: OutputUnit, part: Part) -> bool:
    return not isinstance(part.value, str) and unit.applies_to(part.value)


def _most_mean_error(unit: str) -> float:
    return TOLERANCES[unit].mean if unit in TOLERANCES else _offered()[unit].most_mean_error


def _components(a: Values, b: Values) -> list[tuple[Values, Values]]:
    return [(a.real, b.real), (a.imag, b.imag)] if a.dtype.kind == "c" else [(a, b)]


def _oddities(values: Values) -> Values:
    return np.stack([np.isnan(values), np.isposinf(values), np.isneginf(values)])


def _verdict(errors: Errors, unit: str) -> Outputs:
    mean, largest = errors.mean, errors.largest
    if mean >= _most_mean_error(unit):
        verdict = "differ"
    else:
        verdict = "differ in a few places" if errors.has_wrong_value else "equal"
    summary = f"outputs {verdict}: mean difference {mean:.2g}, largest {largest:.3g} ({unit})"
    return Outputs(verdict == "equal", False, summary, mean, largest, unit)
