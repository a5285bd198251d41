"""One comparison's verdict from the rounds so far, and what it wants of the next round."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from wheelgap.measure import statistics, stretches
from wheelgap.measure.model import ALPHA, BUDGET_SECONDS, CONFIDENCE, MARGIN, Pair
from wheelgap.measure.stretches import Checked, Length

# A gap is settled once its interval is within this part of it, on a logarithmic scale: a twofold
# gap to 11%, and one of a fifth to 3%.
ROUGHLY = 0.15
_PAIRS_FOR_ROUGHLY = 4
# From this ratio on, a gap is large: it is found sooner with more processes than with more turns.
LARGE_RATIO = 1.4
# The seconds of turns for each side in one round: for a large gap, and for any other.
SHORT_SECONDS, LONG_SECONDS = 0.15, 0.8
# A small budget is likewise better spent on more processes.
_ROUNDS_PER_BUDGET = 37


@dataclass(frozen=True)
class Rules:
    """How each comparison of a command is judged. `alpha` is its chance of a false verdict."""

    margin: float = MARGIN
    alpha: float = ALPHA
    confidence: float = CONFIDENCE

    @classmethod
    def among(cls, count: int, margin: float = MARGIN, *, joint: bool = False) -> "Rules":
        """For `count` comparisons that share one error rate (Bonferroni).

        With `joint`, their intervals also hold all at once, as a gate that acts on them needs.
        """
        count = max(count, 1)
        return cls(margin, ALPHA / count, 1 - (1 - CONFIDENCE) / count if joint else CONFIDENCE)


@dataclass(frozen=True)
class Next:
    """One more round. About `rounds` are needed, this one included, before a verdict can come."""

    stretch: Length | None
    rounds: int


def is_large(ratio: float) -> bool:
    """Whether a gap, in either direction, is at least `LARGE_RATIO`."""
    return max(ratio, 1 / ratio) >= LARGE_RATIO


@dataclass
class Sampling:
    """The samples of one comparison so far, and the verdict that they give.

    `budget` sets only the lengths of rounds and stretches. With `boundary`, a ratio, sampling also
    goes on until it is clear on which side of that B lies. A workload that `has_no_background` work
    needs only half a stretch.
    """

    rules: Rules
    budget: float = BUDGET_SECONDS
    boundary: float | None = None
    has_no_background: bool = False
    raw: list[Pair] = field(default_factory=list)
    pairs: list[Pair] = field(default_factory=list)  # the same, untrimmed if one side stalls
    stretches: list[Pair] = field(default_factory=list)
    turns: statistics.Estimate = field(init=False)  # from the short turns alone
    checked: Checked = field(init=False)

    @property
    def deciding(self) -> list[Pair]:
        """The pairs behind the result's ratio and times."""
        return self.stretches if self.checked.outcome == "decides" else self.pairs

    @property
    def needs_stretches(self) -> bool:
        """Whether short turns, with their slowest left out, misjudge this gap."""
        return bool(self.stretches) and (self.deciding is self.stretches or self.pairs != self.raw)

    def add(self, turns: Pair, stretch: Pair | None = None) -> None:
        """Count one fresh process of each side."""
        self.raw.append(turns)
        self.stretches += filter(None, [stretch])
        rules = vars(self.rules)
        self.turns, self.pairs = statistics.judge_pairs(self.raw, **rules)
        self.checked = stretches.check(
            self.turns, self.raw, self.stretches, counts_stalls=self.pairs != self.raw, **rules
        )

    def turn_seconds(self, first_look: float) -> float:
        """How long each side's turns last in this round, whose first turns gave `first_look`."""
        is_gap = is_large(self.turns.ratio if self.raw else first_look)
        return min(SHORT_SECONDS if is_gap else LONG_SECONDS, self.budget / _ROUNDS_PER_BUDGET)

    def wanted(self, affords: Callable[[Length | None], bool]) -> Next | None:
        """None once the verdict is settled, or no round that would help can be afforded.

        `affords` says whether there is time for a round with a given stretch, or with none.
        """
        if not self.raw:
            return Next(None, 1)
        if stretch := self._next_stretch(affords):
            return Next(stretch, 1)
        # More short turns cannot settle what the stretches contradict.
        if self.checked.is_contradicted or self._is_sharp() or not affords(None):
            return None
        return Next(None, max(_PAIRS_FOR_ROUGHLY - len(self.raw), 1))

    def _next_stretch(self, affords: Callable[[Length | None], bool]) -> Length | None:
        if not self.stretches:
            # It goes with the first round that can give a verdict.
            is_due = len(self.raw) + 1 >= statistics.FEWEST_PAIRS and affords(None)
            return self._first_stretch(affords) if is_due else None
        if self.checked.is_contradicted:
            is_wanted = not self._is_sharp()
        else:
            is_wanted = self.checked.is_tied and self._is_sharp()
        length = stretches.later_length(self.budget)
        return length if is_wanted and affords(length) else None

    def _first_stretch(self, affords: Callable[[Length | None], bool]) -> Length:
        # Sides that work at once disturb each other a little, which only a large gap can bear.
        full = replace(stretches.first_length(self.budget), at_once=is_large(self.turns.ratio))
        half = replace(full, lead_in=full.lead_in / 2, seconds=full.seconds / 2)
        return full if affords(full) and not self.has_no_background else half

    def _is_sharp(self) -> bool:
        estimate = self.checked.estimate
        low, high = estimate.interval
        is_gap = estimate.verdict in ("faster", "slower") and len(self.raw) >= _PAIRS_FOR_ROUGHLY
        allowed = 2 * ROUGHLY * abs(math.log(estimate.ratio))
        is_enough = is_gap and low and high and math.log(high / low) <= allowed
        return (estimate.settled or bool(is_enough)) and (
            not self.boundary or statistics.clear_of(self.deciding, self.boundary, self.rules.alpha)
        )
