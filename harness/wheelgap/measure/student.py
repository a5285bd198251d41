"""Student's t distribution for whole degrees of freedom."""

import functools
import math


@functools.lru_cache(maxsize=4096)
def critical_value(miss: float, freedom: int) -> float:
    """The t that |T| exceeds with probability `miss`, to about ten digits however small that is.

    >>> round(critical_value(0.05, 4), 3)
    2.776
    """
    low, high = 0.0, 1.0
    while two_tails(high, freedom) > miss:
        low, high = high, 2 * high
    while high - low > 1e-13 * high:
        middle = (low + high) / 2
        low, high = (middle, high) if two_tails(middle, freedom) > miss else (low, middle)
    return high


def two_tails(t: float, freedom: int) -> float:
    """P(|T| > t) for t > 0: the incomplete beta function I_x(freedom/2, 1/2)."""
    x, rest = freedom / (freedom + t * t), t * t / (freedom + t * t)
    # The tail is summed directly: one minus the centre would lose its digits.
    if t > 1:
        return _incomplete_beta(freedom / 2, 0.5, x, rest)
    return 1 - _incomplete_beta(0.5, freedom / 2, rest, x)


def _incomplete_beta(a: float, b: float, x: float, rest: float) -> float:
    """I_x(a, b), where `rest` is 1 - x, by its hypergeometric series. Every term is positive."""
    total, term, n = 0.0, 1.0, 0
    while term > 1e-17 * total:
        total += term
        term *= x * (a + b + n) / (a + 1 + n)
        n += 1
    beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return total * math.exp(a * math.log(x) + b * math.log(rest) - beta) / a
