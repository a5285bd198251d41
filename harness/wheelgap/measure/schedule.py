"""What goes into the next round, so that the questions that begin also get their answers."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from wheelgap.measure.stretches import Length

# What a round of these lanes would cost, in seconds; infinite if it needs too many processes.
Cost = Callable[[frozenset[int]], float]


@dataclass(frozen=True)
class Wanted:
    """Lanes that a question needs in one round, and at least how many such rounds it still needs.

    Each lane gets `seconds` of turns, and then the `stretch` if there is one.
    """

    lanes: frozenset[int]
    rounds: int = 1
    seconds: float = 0.0
    stretch: Length | None = None
    is_under_way: bool = False  # its rounds so far would be wasted without more


def in_turns(queues: Iterable[Sequence[Wanted]]) -> list[Wanted]:
    """The best of each queue, then the second best, and so on; but first what is under way."""
    merged = filter(None, itertools.chain(*itertools.zip_longest(*queues)))
    return sorted(merged, key=lambda each: not each.is_under_way)


def choose(
    wanted: Sequence[Wanted], cost: Cost, seconds: float, after: Sequence[Wanted] = ()
) -> list[Wanted]:
    """`after`, and in turn each further one whose rounds all still fit into the seconds."""
    chosen = list(after)
    for each in wanted:
        more = [*chosen, each]
        rounds = range(max(one.rounds for one in more))
        lanes = (
            frozenset(at for one in more if one.rounds > n for at in one.lanes) for n in rounds
        )
        if (total := sum(map(cost, lanes))) <= seconds and total < math.inf:
            chosen = more
    return chosen
