"""Outputs that are images, which are equal while they differ as two sound JPEG libraries do."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wheelgap.plugin import Errors, OutputUnit

MOST_MEAN_LEVELS = 0.5
# The limits on one value and on a patch are twice what two JPEG libraries differ by, where they
# upsample colour across a sharp edge.
MOST_LEVELS = 64
# A patch is wrong if this many values in a row are off by this much on average.
PATCH_VALUES, PATCH_LEVELS = 128, 11
# Bytes with fewer levels are a mask or labels, and with shorter sides they are a table.
FEWEST_LEVELS, SHORTEST_SIDE = 33, 8


def _has_two_sides(values: NDArray[Any]) -> bool:
    return sum(side >= SHORTEST_SIDE for side in values.shape) >= 2


def _is_image(values: NDArray[Any]) -> bool:
    return (
        values.dtype == np.uint8
        and _has_two_sides(values)
        and int(np.count_nonzero(np.bincount(values.ravel()))) >= FEWEST_LEVELS
    )


def _errors(a: NDArray[Any], b: NDArray[Any]) -> Errors:
    wide = np.result_type(a.dtype, np.float64)
    left, right = (np.nan_to_num(each.ravel(), posinf=0, neginf=0).astype(wide) for each in (a, b))
    errors = np.abs(left - right)
    patches = errors[: errors.size // PATCH_VALUES * PATCH_VALUES].reshape(-1, PATCH_VALUES)
    is_wrong = errors.max() >= MOST_LEVELS or (patches.mean(axis=1) >= PATCH_LEVELS).any()
    return Errors(float(errors.mean()), float(errors.max()), bool(is_wrong))


GREY_LEVELS = OutputUnit(
    "grey levels", MOST_MEAN_LEVELS, _errors, applies_to=_has_two_sides, recognises=_is_image
)
