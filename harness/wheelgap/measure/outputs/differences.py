"""How two values differ, each judged as the kind of thing that it is."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wheelgap.measure.model import Outputs
from wheelgap.measure.outputs import floats
from wheelgap.measure.outputs.floats import Errors, Tolerance
from wheelgap.measure.outputs.samples import Part, Parts

GREY, NETWORK, HALF = "grey levels", "relative, network", "relative, float16"

TOLERANCES = {
    # The limits on one value and on a patch are twice what two JPEG libraries differ by, where
    # they upsample colour across a sharp edge.
    GREY: Tolerance(0.5, 64),
    "relative": Tolerance(1e-5, 1e-3),
    # Rounding errors grow from layer to layer, and float16 starts with large ones.
    NETWORK: Tolerance(1e-3, 5e-2),
    HALF: Tolerance(1e-2, 0.25),
}
# A patch of an image is wrong if this many values in a row are off by this much on average.
PATCH_VALUES, PATCH_LEVELS = 128, 11
# Bytes with fewer levels are a mask or labels, and with shorter sides they are a table.
FEWEST_LEVELS, SHORTEST_SIDE = 33, 8


def unknown(reason: str) -> Outputs:
    return Outputs(None, None, f"outputs not compared: {reason}")


def between(a: Parts, b: Parts, unit: str | None) -> Outputs:
    """The first part that differs, or else the one that comes closest to it.

    `unit` is the script's word on what its arrays hold; with None, their types decide.
    """
    if unit not in (None, *TOLERANCES):
        unit = "exact"
    inexact = []
    for place in a | b:
        if place in a and place in b:
            # What is returned beside the images, such as their labels, has no grey levels.
            is_beside = unit == GREY and place and not _has_two_sides(a[place])
            found = _part(a[place], b[place], None if is_beside else unit)
        else:
            found = _differ(f": only {'A' if place in a else 'B'} has it")
        if place and not found.identical:
            found = replace(found, summary=f"{found.summary}, at {place}")
        if not found.equal:
            return found
        inexact += [] if found.identical else [found]
    if inexact:
        return max(inexact, key=lambda e: (e.mean_difference or 0) / TOLERANCES[str(e.unit)].mean)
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
    if unit not in TOLERANCES:
        same = (a == b) | ((a != a) & (b != b))
        return (
            _identical(unit) if same.all() else _differ(f" in {(~same).sum()} of {a.size} values")
        )
    if not all(np.array_equal(_oddities(x), _oddities(y)) for x, y in _components(a, b)):
        return _differ(" in where they are NaN or infinite")
    if all(np.array_equal(x, y, equal_nan=True) for x, y in _components(a, b)):
        return _identical(unit)
    if unit == GREY:
        return _verdict(_grey_errors(a, b), unit)
    members = tuple(sorted({*one.members, *other.members}))
    return _verdict(floats.errors(a, b, TOLERANCES[unit], members), unit)


def _unit(one: Part, other: Part, chosen: str | None) -> str:
    """A key of `TOLERANCES`, or "exact"."""
    a, b = one.value, other.value
    if isinstance(a, str) or isinstance(b, str):
        return "bytes"
    if a.dtype.kind in "fc" and b.dtype.kind in "fc":
        return HALF if a.dtype == np.float16 and chosen != GREY else chosen or "relative"
    is_image = chosen == GREY or (not chosen and _is_image(one) and _is_image(other))
    return GREY if is_image and a.dtype.kind in "iu" and a.dtype == b.dtype else "exact"


def _has_two_sides(part: Part) -> bool:
    shape = () if isinstance(part.value, str) else part.value.shape
    return sum(side >= SHORTEST_SIDE for side in shape) >= 2


def _is_image(part: Part) -> bool:
    values = part.value
    return (
        not isinstance(values, str)
        and not part.is_indexed
        and values.dtype == np.uint8
        and _has_two_sides(part)
        and int(np.count_nonzero(np.bincount(values.ravel()))) >= FEWEST_LEVELS
    )


def _components(a: NDArray[Any], b: NDArray[Any]) -> list[tuple[NDArray[Any], NDArray[Any]]]:
    return [(a.real, b.real), (a.imag, b.imag)] if a.dtype.kind == "c" else [(a, b)]


def _oddities(values: NDArray[Any]) -> NDArray[Any]:
    return np.stack([np.isnan(values), np.isposinf(values), np.isneginf(values)])


def _grey_errors(a: NDArray[Any], b: NDArray[Any]) -> Errors:
    """In grey levels. What is NaN or infinite is known to match."""
    wide = np.result_type(a.dtype, np.float64)
    left, right = (np.nan_to_num(each.ravel(), posinf=0, neginf=0).astype(wide) for each in (a, b))
    errors = np.abs(left - right)
    patches = errors[: errors.size // PATCH_VALUES * PATCH_VALUES].reshape(-1, PATCH_VALUES)
    is_wrong = errors.max() >= TOLERANCES[GREY].each or (patches.mean(axis=1) >= PATCH_LEVELS).any()
    return Errors(float(errors.mean()), float(errors.max()), bool(is_wrong))


def _verdict(errors: Errors, unit: str) -> Outputs:
    mean, largest = errors.mean, errors.largest
    if mean >= TOLERANCES[unit].mean:
        verdict = "differ"
    else:
        verdict = "differ in a few places" if errors.has_wrong_value else "equal"
    summary = f"outputs {verdict}: mean difference {mean:.2g}, largest {largest:.3g} ({unit})"
    return Outputs(verdict == "equal", False, summary, mean, largest, unit)
