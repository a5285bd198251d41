"""What to do about a gap. Only what a swap has tested is stated flatly."""

from collections.abc import Sequence

from wheelgap.causes.difference import Difference
from wheelgap.causes.model import LEAST_SHARE, Cause

_TRY = "Try this: "


def with_advice(tested: str, advice: str | None) -> str:
    """A cause's remedy, followed by one that its bytes or its profile only suggest."""
    return f"{tested}. {_to_try(advice)}" if advice else tested


def is_removal(difference: Difference, worse: int) -> bool:
    """Whether its remedy is to do without it, which the side's other files may not allow."""
    return difference.values[1 - worse] == "none"


def of_gap(causes: Sequence[Cause]) -> str | None:
    """The remedies of the largest cause and any other large one, the tested ones first."""
    ranked = sorted(causes, key=lambda cause: -(cause.share or 0))
    flat, to_try = list[str](), list[str]()
    for at, cause in enumerate(ranked):
        # To mend a cause with a negative share would widen the gap.
        if (cause.share or 0) > LEAST_SHARE * bool(at):
            own, _, advice = cause.remedy.partition(f". {_TRY}")
            if cause.status == "confirmed":
                flat.append(own)
            if advice or cause.status != "confirmed":
                to_try.append(_to_try(advice or own))
    return ". ".join(dict.fromkeys([*flat, *to_try])) or None


def _to_try(remedy: str) -> str:
    return f"{_TRY}{remedy[0].lower()}{remedy[1:]}"
