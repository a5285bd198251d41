"""Whether two arrays of floats differ by more than rounding.

Each value is judged on its own scale. The exception is a value that cancelled to near zero: it
keeps the rounding errors of the larger values that it was computed from. So large values excuse a
small error, unless they are fill values or the small values are plainly data of their own.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Values = NDArray[Any]

# A sum may pass this many roundings of its largest term on to any result.
_ROUNDINGS = 16
# A value near zero may be off by this many times the largest error that the other values show.
_TIMES_SEEN = 8
# A row or column is judged apart if its values are this many times smaller than the largest.
_TIMES_SMALLER = 10
# Rounding is erratic. Values are data if this share of them changed by one factor, to within 0.1%,
_MOST, _SAME_FACTOR = 0.9, 1e-3
# or if their mean is this many standard deviations from zero.
_DEVIATIONS = 4
# How many different values it takes for chance not to explain the first pattern, and any other.
_FEW, _MANY = 4, 32
# Fill values: nines as in -999.9, the limits of integer types, round numbers from 1e8, and giants.
_NINES = re.compile(r"9{3,}(\.9+)?")
_INTEGER_LIMITS = 2**15 - 1, -(2**15) + 1, -(2**15), 2**16 - 1, 2**31 - 1, -(2**31), 2**32 - 1
_ROUND, _GIANT = 1e8, 1e30
_KINDS_OF_FILL = 4  # in one array, as for missing, too low and too high
# What is left when ordinary doubles cancel lies between these.
_LEAST_RESIDUE, _MOST_RESIDUE = 1e-20, 1e-10


@dataclass(frozen=True)
class Tolerance:
    """Outputs are equal while the mean error and each value's error are under these."""

    mean: float
    each: float


@dataclass(frozen=True)
class Errors:
    """The mean and the largest error, and whether some value is off by more than it may be."""

    mean: float
    largest: float
    has_wrong_value: bool


def errors(a: Values, b: Values, tolerance: Tolerance, members: tuple[int, ...] = ()) -> Errors:
    """The errors relative to the values' mean size, in the part where they are worst.

    The arrays have one shape and type, and are NaN or infinite in the same places. Along the axes
    in `members` they were tuples, whose members are judged apart.
    """
    if not members:
        return _array(a, b, tolerance)
    is_residue = _are_residues(a, b)
    front = tuple(range(len(members)))
    a, b = (np.moveaxis(each, members, front) for each in (a, np.where(is_residue, a, b)))
    places = np.ndindex(a.shape[: len(members)])
    return _worst([_array(a[at], b[at], tolerance) for at in places], tolerance)


def _are_residues(a: Values, b: Values) -> Values:
    """Where both sides hold no more than what is left when the other members cancel."""
    sizes = np.maximum(np.abs(a), np.abs(b))
    most = _residue(sizes.max(initial=0, where=np.isfinite(sizes)))
    return np.asarray((sizes > _LEAST_RESIDUE) & (sizes < most))


def _residue(size: float) -> float:
    """The most that is taken for what is left when doubles of this size cancel."""
    return min(_ROUNDINGS * sys.float_info.epsilon * size, _MOST_RESIDUE)


def _worst(found: list[Errors], tolerance: Tolerance) -> Errors:
    return max(found, key=lambda e: (e.mean >= tolerance.mean, e.has_wrong_value, e.mean))


def _array(a: Values, b: Values, tolerance: Tolerance) -> Errors:
    limits, wide = np.finfo(a.dtype), np.result_type(a.dtype, np.float64)
    a, b = (np.nan_to_num(np.atleast_1d(each), nan=0, posinf=0, neginf=0) for each in (a, b))
    is_fill = _are_fills(a, b)
    a, b = (np.where(is_fill, 0, each).astype(wide) for each in (a, b))
    if np.array_equal(a, b):
        return Errors(0, 0, False)
    # Scaled by a power of two, which is exact, to about one, so that no sum overflows.
    top = max(np.abs(each).max() for each in (a.real, a.imag, b.real, b.imag))
    unit = np.ldexp(np.ones_like(top), np.frexp(top)[1] - 1)
    a, b = a / unit, b / unit
    whole = _Lines(a[~is_fill][None], b[~is_fill][None])
    rounding = _ROUNDINGS * float(limits.eps)
    passed_on = rounding * whole.sizes.max()
    seen = np.minimum(whole.seen(tolerance), tolerance.each * np.median(whole.sizes))
    found = [whole.errors(tolerance, seen + passed_on)]

    # Some libraries flush to zero what is too small for the type.
    flushed = min(limits.tiny, unit) / unit
    residue = _residue(top) / unit
    for small in _small_data(a, b, float(limits.eps), residue, tolerance):
        floor = small.seen(tolerance) + rounding * small.sizes.max(axis=1) + flushed
        # Rounding weighs more in a small group, so its mean counts only with two signs of a fault.
        off, is_drift = small.off.mean(axis=1), small.drift(tolerance)
        is_large = off > _TIMES_SMALLER * tolerance.mean * small.sizes.mean(axis=1)
        signs = np.sum([is_drift, off > passed_on, is_large], axis=0)
        found.append(small.errors(tolerance, floor, (signs >= 2) & (off > flushed)))
    return _worst(found, tolerance)


def _are_fills(a: Values, b: Values) -> Values:
    """Where both sides hold the same fill value. Only the largest values can be such."""
    found = np.zeros(a.shape, bool)
    for _ in range(_KINDS_OF_FILL):
        value = a.flat[np.where(found, 0, np.abs(a)).argmax()]
        if not _is_fill(value):
            break
        found |= (a == value) & (b == value)
    return found


def _is_fill(value: Any) -> bool:
    size = abs(value)
    digits = np.format_float_positional(size, trim="-")
    return bool(
        _NINES.fullmatch(digits)
        or value in np.array(_INTEGER_LIMITS).astype(np.result_type(value, np.float32))
        or float(size) >= (_ROUND if len(digits.rstrip("0")) <= 2 else _GIANT)
    )


def _small_data(
    a: Values, b: Values, eps: float, residue: float, tolerance: Tolerance
) -> Iterator["_Lines"]:
    """The groups of small values that are data of their own, and no rounding of the large ones."""
    sizes = np.maximum(np.abs(a), np.abs(b))
    is_large = sizes > sizes.max() / _TIMES_SMALLER
    is_changed = np.abs(a - b) > _TIMES_SMALLER * _SAME_FACTOR * sizes
    is_tiny = is_changed & (sizes <= _ROUNDINGS * eps * sizes.max())
    if is_tiny.any():
        tiny = _Lines(a[is_tiny][None], b[is_tiny][None])
        yield from tiny.chosen(tiny.drift(tolerance) | tiny.stand_off_zero(), eps)
    # Where many large values agree to the last bit, there is no rounding to pass on.
    is_exact = np.array_equal(a[is_large], b[is_large]) and np.unique(a[is_large]).size >= _MANY
    for axis, count in enumerate(a.shape):
        x, y, own = (np.moveaxis(each, axis, 0).reshape(count, -1) for each in (a, b, sizes))
        # Small beside its neighbours all along, unlike a row in which one large column cancelled.
        is_small = (own * _TIMES_SMALLER <= own.max(axis=0)).mean(axis=1) >= _MOST
        is_small &= (own.max(axis=1) * _TIMES_SMALLER <= sizes.max()) & (x != y).any(axis=1)
        if x.shape[1] >= _FEW and is_small.any():
            lines = _Lines(x[is_small], y[is_small])
            # Doubles that were cast to a shorter type agree too, in all but their residues.
            agrees = (is_exact | ~np.isnan(lines.factor)) & (lines.off.max(axis=1) > residue)
            is_data = agrees | lines.drift(tolerance) | lines.stand_off_zero()
            yield from lines.chosen(is_data, eps)


class _Lines:
    """Groups of values from both sides, one group in each row. Methods answer for each group."""

    def __init__(self, a: Values, b: Values) -> None:
        self.a, self.b = a, b
        self.off, self.sizes = np.abs(a - b), np.maximum(np.abs(a), np.abs(b))

    def chosen(self, is_data: Values, eps: float) -> Iterator["_Lines"]:
        """These groups, less those that are differences of large values and so lack low bits."""
        has_low_bits = np.any(np.stack([self.a, self.b]).real % (eps / _ROUNDINGS), axis=(0, 2))
        if (kept := is_data & has_low_bits).any():
            yield _Lines(self.a[kept], self.b[kept])

    @cached_property
    def factor(self) -> Values:
        """What takes most of A's values to B's, or NaN if there is no such factor."""
        is_known = (self.a != 0) & (self.b != 0)
        with np.errstate(all="ignore"):
            ratios = np.where(is_known, self.b / self.a, np.nan)
            middle = is_known.sum(axis=1, keepdims=True) // 2
            factor = np.take_along_axis(np.sort(ratios), middle, axis=1)
            follows = np.abs(ratios / factor - 1) < _SAME_FACTOR
        is_common = follows.sum(axis=1) >= _MOST * np.count_nonzero(self.sizes, axis=1)
        is_varied = _distinct(np.where(follows, self.sizes, 0)) >= _FEW
        return np.where(is_common & is_varied, factor[:, 0], np.nan)

    def drift(self, tolerance: Tolerance) -> Values:
        """Whether the values changed by one factor, and clearly more than they scatter about it."""
        shift = np.abs(self.factor - 1)
        scatter = np.median(np.abs(self.b - self.factor[:, None] * self.a), axis=1)
        is_clear = np.median(self.off, axis=1) >= _DEVIATIONS * scatter
        return np.asarray((shift >= tolerance.mean) & is_clear)

    def stand_off_zero(self) -> Values:
        found = [
            (np.abs(side.mean(axis=1)) > _DEVIATIONS * side.std(axis=1))
            & (_distinct(np.abs(side)) >= _MANY)
            for side in (self.a, self.b)
        ]
        return np.asarray(found[0] | found[1])

    def seen(self, tolerance: Tolerance) -> Values:
        """The error that a value near zero may have, going by the values that are right."""
        is_right = self.off <= tolerance.each * self.sizes
        return np.asarray(_TIMES_SEEN * self.off.max(axis=1, initial=0, where=is_right))

    def errors(self, tolerance: Tolerance, floor: Values, counts: Values | bool = True) -> Errors:
        """Those of the worst group. `floor` is the error that any of a group's values may have."""
        scale = np.maximum(np.abs(self.a).mean(axis=1), np.abs(self.b).mean(axis=1))
        is_wrong = (self.off > tolerance.each * self.sizes + floor[:, None]).any(axis=1)
        means = np.where(counts | is_wrong, self.off.mean(axis=1) / scale, 0)
        at = np.lexsort((means, is_wrong, means >= tolerance.mean))[-1]
        return Errors(float(means[at]), float(self.off[at].max() / scale[at]), bool(is_wrong[at]))


def _distinct(sizes: Values) -> Values:
    """How many different values above zero each row has."""
    return np.asarray(np.count_nonzero(np.diff(np.sort(sizes), prepend=0), axis=1))
