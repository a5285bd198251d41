"""A trial swaps some differences. Its samples say whether that moved the gap."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from wheelgap.causes.difference import Difference, Swap
from wheelgap.causes.model import LEAST_SHARE, Outcome
from wheelgap.causes.shares import Moved

# Differences that cannot load apart.
Block = tuple[Difference, ...]

# A swap must move this much of the gap to count as having moved it. It must also move half the gap
# or this much of its side's time, which the mere layout of two builds' code can be worth.
LEAST_MOVED, _LEAST_OF_TIME = 0.02, 0.05
# A swap that may have moved this much of the gap rules nothing out.
_CLEARING_SHARE = 0.2


@dataclass(eq=False)
class Trial:
    """One block, or a group of blocks, swapped at once.

    - `choice` is which of its blocks' swaps it makes: 0 for the best, 1 for the next.
    - `edits` are those of that swap, and `moved` is its result, once there are rounds enough.
    - `parts` are the narrower trials that it was split into, or its retry with the next swap.
    - `upon` are trials whose swaps stay in place while it is measured.
    - `doubt` says why a lack of effect would prove nothing.
    - One that `is_optional` is begun only while much of the gap is unexplained.
    """

    blocks: tuple[Block, ...]
    choice: int = 0
    parts: list["Trial"] = field(default_factory=list)
    failure: str | None = None
    moved: Moved | None = None
    edits: Swap = ()
    upon: tuple["Trial", ...] = ()
    doubt: str | None = None
    is_optional: bool = False

    @property
    def differences(self) -> Block:
        return tuple(each for block in self.blocks for each in block)

    @property
    def is_one_cause(self) -> bool:
        """One library's functions are one cause. Any other member of a group may be innocent."""
        return not self.blocks[1:] or {each.kind for each in self.differences} == {"function"}

    @property
    def outcome(self) -> Outcome:
        """Confirmed if it clearly moved the gap, and cleared if it clearly moved little of it."""
        if self.failure or not (moved := self.moved):
            return "not swappable" if self.failure else "not run"
        size = abs(moved.share.value)
        changed = zip(moved.samples[:2], moved.samples[2:], strict=True)
        time = min((min(before + after) for before, after in changed if before != after), default=0)
        is_large = size >= 0.5 or abs(moved.seconds) >= _LEAST_OF_TIME * time
        if moved.gap_is_clear and moved.is_real and size >= LEAST_MOVED and is_large:
            return "confirmed"
        is_small = size < LEAST_SHARE and moved.most < _CLEARING_SHARE
        if moved.gap_is_clear and is_small and not (is_large and moved.share.leaves_out_zero):
            return "no effect" if self.doubt else "cleared"
        return "inconclusive"

    @property
    def share(self) -> float:
        """What it is confirmed to have moved."""
        return self.moved.share.value if self.moved and self.outcome == "confirmed" else 0.0

    @property
    def proven(self) -> float:
        """The share that it, or its parts, give to confirmed causes."""
        return (self.is_one_cause and self.share) or sum(each.proven for each in self.parts)

    def causes(self) -> list["Trial"]:
        """The narrowest confirmed trials among it and its parts."""
        narrower = [each for part in self.parts for each in part.causes()]
        return narrower or ([self] if self.share and self.is_one_cause else [])

    def with_parts(self) -> Iterator["Trial"]:
        """Itself, and its parts at any depth."""
        yield self
        for part in self.parts:
            yield from part.with_parts()
