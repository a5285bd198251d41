"""Whether two sides count and time their work alike, so that their times per item compare."""

import math
from collections.abc import Sequence

from wheelgap.measure import statistics
from wheelgap.measure.model import Pair, Side, Turn

# Giving a run fresh input costs it some microseconds, which a longer run than this can bear.
_LEAST_SECONDS_FOR_TWO_METHODS = 2e-4


def doubt_of_methods(a: Side, b: Side, pairs: Sequence[Pair]) -> str | None:
    """The reason for giving no ratio, where the sides time a statement in different ways."""
    if not pairs or min(pairs[0].a, pairs[0].b) >= _LEAST_SECONDS_FOR_TWO_METHODS:
        return None
    return (
        f"The statement changes its input on one of {a.label} and {b.label} only, or in different "
        "ways, and is too short for the two to be timed alike. If the change is a cache or a flag, "
        "run the statement once at the end of --setup."
    )


def doubt(a: Side, b: Side, pairs: Sequence[Pair], margin: float) -> str | None:
    """The reason for giving no ratio, if `turn` returns more on one side than on the other.

    Sides with different arguments or threads may well be meant to do different amounts.
    """
    if (a.arguments, a.threads) != (b.arguments, b.threads) or not pairs:
        return None
    ours = [turn for pair in pairs for turn in pair.a_turns]
    theirs = [turn for pair in pairs for turn in pair.b_turns]
    if abs(math.log(_count(ours) / _count(theirs))) <= math.log1p(margin) / 2:
        return None
    # Counts that vary from call to call may differ by chance.
    is_constant = all(
        len(turns) > 1 and all(math.isclose(_count([each]), _count(turns)) for each in turns)
        for turns in (ours, theirs)
    )
    logs = [math.log(_count(each.a_turns) / _count(each.b_turns)) for each in pairs]
    if not is_constant and not statistics.significant(logs):
        return None
    return (
        f"turn() returns {_count(ours):,.6g} on {a.label} and {_count(theirs):,.6g} on {b.label}, "
        "so it is not clear that they do the same work. What it returns counts as the number of "
        "items done. Return the same number on both sides, or None to compare the time per call."
    )


def _count(turns: Sequence[Turn]) -> float:
    return sum(each.items for each in turns) / sum(each.calls for each in turns)
