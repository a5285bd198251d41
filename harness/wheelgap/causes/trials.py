"""A trial swaps some differences. Its samples say whether that moved the gap."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from wheelgap.causes.difference import Difference, Way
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

    - `way` counts through its blocks' ways, and `swaps` are those of the present one.
    - `parts` are the trials that it gave rise to.
    - `upon` are trials whose swaps are made both before and after its own.
    - `doubt` says why a lack of effect would prove nothing.
    - One that `is_optional` is begun only while much of the gap is open.
    """

    blocks: tuple[Block, ...]
    way: int = 0
    parts: list["Trial"] = field(default_factory=list)
    failure: str | None = None
    moved: Moved | None = None
    swaps: Way = ()
    upon: tuple["Trial", ...] = ()
    doubt: str | None = None
    is_optional: bool = False

    @property
    def differences(self) -> Block:
        return tuple(each for block in self.blocks for each in block)

    @property
    def is_whole(self) -> bool:
        """One library's functions are one cause. Any other member of a group may be innocent."""
        return not self.blocks[1:] or {each.kind for each in self.differences} == {"function"}

    @property
    def outcome(self) -> Outcome:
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
        return (self.is_whole and self.share) or sum(each.proven for each in self.parts)

    def causes(self) -> list["Trial"]:
        """The narrowest confirmed trials among it and its parts."""
        narrower = [each for part in self.parts for each in part.causes()]
        return narrower or ([self] if self.share and self.is_whole else [])

    def with_parts(self) -> Iterator["Trial"]:
        yield self
        for part in self.parts:
            yield from part.with_parts()
