"""Why one side's code is slower, from its bytes and its profile, and what would mend that."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from wheelgap.causes import calls
from wheelgap.causes.calls import Holder
from wheelgap.causes.difference import A, B, by_side
from wheelgap.causes.differences.features import SWITCHES, has
from wheelgap.causes.model import COMPUTING, KERNEL, WAITING, WORKLOAD, Spot, per_item
from wheelgap.causes.profiles import PAGE_FAULTS, Slice
from wheelgap.introspect.changes import is_optimised, own_flags
from wheelgap.introspect.model import Component, ElfFile
from wheelgap.introspect.signatures import families

# One side runs scalar code where the other runs vector code if their parts of it differ this much.
_VECTOR_CONTRAST = 0.35
# A place with less than this part of the largest place's extra time is not worth a line.
_LEAST_PART = 0.1
# A call speaks for a cause if it holds this part of the cause's time. A cause with most of the gap
# may be that of a call outside its own code.
_LEAST_HELD = _MOST_OF_GAP = 0.5
_MOST_PLACES, _MOST_FLAGS = 3, 4


@dataclass(frozen=True)
class Reason:
    """A likely reason why a cause is slow. Its `remedy` is untested, and so a thing to try."""

    text: str
    remedy: str | None = None
    is_part: bool = False  # it names the part of the cause that holds the extra time


@dataclass(frozen=True)
class Suspect:
    """One component's files on both sides. `worse` is the side on which it takes longer.

    With `same_source`, both sides have one release of it, so only its build can differ.
    """

    component: str
    builds: tuple[Sequence[ElfFile], Sequence[ElfFile]]
    worse: int
    same_source: bool

    def copy(self, side: int) -> Component | None:
        """The copy of the component that runs on one side, if its signature is known."""
        members = families.of(self.component).members
        return next(filter(None, (each.active(*members) for each in self.builds[side])), None)


def from_bytes(suspect: Suspect) -> Iterator[Reason]:
    """What the files themselves show of why one side's are slower, the most telling first."""
    worse, better = suspect.worse, 1 - suspect.worse
    slow, fast, name = suspect.builds[worse], suspect.builds[better], suspect.component
    flags = own_flags(slow, fast), own_flags(fast, slow)
    if is_optimised(slow) is False and is_optimised(fast):
        level = next((flag for flag in flags[1] if flag.startswith("-O")), "-O2")
        yield Reason(f"built without optimisation in {'AB'[worse]}", f"Build {name} with {level}")
        return
    yield from lost_features(suspect)
    if not suspect.same_source:
        return
    compilers = [sorted({c for each in side for c in each.compilers}) for side in (slow, fast)]
    only = [[each for each in compilers[at] if each not in compilers[1 - at]] for at in (0, 1)]
    if any(only):
        shown = (" and ".join(own or every) for own, every in zip(only, compilers, strict=True))
        yield Reason(_each_side("compiled by", worse, *shown))
    elif any(flags):
        shown = (" ".join(each[:_MOST_FLAGS]) + " …" * bool(each[_MOST_FLAGS:]) for each in flags)
        # Of several flags that differ, any may be harmless.
        fix = f"with {flags[1][0]}" if flags[1] else f"without {flags[0][0]}"
        is_one = max(map(len, flags)) == 1
        yield Reason(_each_side("compiled with", worse, *shown), f"Build {name} {fix}" * is_one)


def lost_features(suspect: Suspect) -> Iterator[Reason]:
    """The features that only the faster side's copy of a library has."""
    worse, name = suspect.worse, suspect.component
    lacking, having = suspect.copy(worse), suspect.copy(1 - worse)
    for switch in (each for each in SWITCHES if each.trait and name in each.components):
        if has(lacking, switch) is False and has(having, switch):
            # Where the faster side has another library, the cause's own remedy is to use that one.
            is_same = lacking and having and lacking.name == having.name
            remedy = switch.remedy(lacking) if is_same else None
            yield Reason(f"{'AB'[worse]} lacks {switch.subject}", remedy)


def from_profile(
    part: Slice, worse: int, owns: Callable[[Spot], bool] | None = None, share: float = 1.0
) -> str | None:
    """Where the side `worse` spends its extra time in a slice, or None if no place stands out.

    The slice is that of a cause with this `share` of the gap, and `owns` tells the cause's code.
    """
    held = _holder(part, worse, owns, share)
    who, other = "AB"[worse], "AB"[1 - worse]
    whose = "the" if worse == B else "A's"
    under = f"{whose} extra time is under {_call(held)}" if held else None
    if held and held.instead_of:
        under = f"{under}, in the place of {other}'s {calls.title(held.instead_of)}"
    if not (places := _places(part, worse)):
        return under
    name, place = places[0]
    more, hottest = per_item(abs(place.difference)), _hottest(place, worse)
    if name == WAITING:
        how = f"{who} spends {more} more {hottest.function}, not computing"
    elif name == KERNEL:
        how = _in_kernel(place, worse, held)
    else:
        where = name if hottest.only_file_known else f"{name}, mostly {hottest.function}"
        if kinds := _kinds_of_code(place, worse):
            there = "there" if held else f"in {where}"
            how = f"{who} runs {kinds[0]} {there}, where {other} runs {kinds[1]}"
        elif under:
            return under
        else:
            how = f"{who} spends {more} more {name if name == COMPUTING else f'in {where}'}"
    return f"{under}; {how}" if under else how


def _holder(
    part: Slice, worse: int, owns: Callable[[Spot], bool] | None, share: float
) -> Holder | None:
    """The call that holds a cause's time: under its own code, or anywhere if the gap is its."""
    least = _LEAST_HELD * abs(share * Slice.of(part.profiles).difference)
    held = calls.holder(part.profiles, worse, owns)
    if owns and share >= _MOST_OF_GAP and not (held and held.seconds >= least):
        held = calls.holder(part.profiles, worse)
    return held if held and held.seconds >= least else None


def _call(held: Holder) -> str:
    """The call, and its caller if that has begun to make it or is another component's."""
    callers = [each for each in held.path[:-1] if each.component != WORKLOAD and each.file]
    is_telling = callers and (held.is_new or callers[-1].component != held.call.component)
    called_by = f", called by {calls.title(callers[-1])}" if is_telling else ""
    return calls.title(held.call) + called_by


def _in_kernel(place: Slice, worse: int, held: Holder | None) -> str:
    what = _hottest(place, worse).function
    more = per_item(place.split(lambda spot: spot.function == what)[0].extra(worse))
    said = f"{'AB'[worse]} spends {more} more in {what}"
    a, b = (each.page_faults for each in place.profiles)
    if what == PAGE_FAULTS and a is not None and b is not None:
        return f"{said} ({a:,.0f} of them in A, {b:,.0f} in B)"
    if held and (made := held.outside) and made.kind == "system call" and made.name:
        return f"{said}, mostly {made.name}"
    return said


def _kinds_of_code(place: Slice, worse: int) -> tuple[str, str] | None:
    """What kind of code the slower and the faster side run in a place, if that differs."""
    own, other = place.vector(worse), place.vector(1 - worse)
    if own is not None and other is not None and other - own >= _VECTOR_CONTRAST:
        return "scalar code", "vector code"
    python, compiled = place.split(lambda spot: spot.interpreted)
    slow, fast = (python.seconds(side) - compiled.seconds(side) for side in (worse, 1 - worse))
    return ("Python", "compiled code") if slow > 0 > fast else None


def evidence(part: Slice, worse: int) -> Iterator[str]:
    """The places that make up most of a slice's difference, each with its hottest function."""
    for name, place in _places(part, worse)[:_MOST_PLACES]:
        like = max(place.seconds(A), place.seconds(B))
        a, b = (
            per_item(place.seconds(side), like=like)
            + ("" if (vector := place.vector(side)) is None else f" ({vector:.0%} vector)")
            for side in (A, B)
        )
        yield f"Profile, {name}: A {a}, B {b}; mostly {_hottest(place, worse).function}."


def _each_side(verb: str, worse: int, slow: str, fast: str) -> str:
    parts = sorted([(worse, slow), (1 - worse, fast)])
    return f"{verb} " + ", ".join(f"{text} in {'AB'[side]}" for side, text in parts if text)


def _places(part: Slice, worse: int) -> list[tuple[str, Slice]]:
    """Each operation or library in which that side clearly takes longer, the largest first."""
    places = part.by(lambda spot: spot.operation or spot.component)
    found = sorted(places.items(), key=lambda each: -each[1].extra(worse))
    least = _LEAST_PART * found[0][1].extra(worse) if found else 0
    return [(name, each) for name, each in found if each.extra(worse) > least and each.stands_out]


def _hottest(place: Slice, side: int) -> Spot:
    """A spot of the function in which one side spends the most extra time."""
    functions = place.by(lambda spot: spot.function).values()
    own, other = by_side(side, *max(functions, key=lambda each: each.extra(side)).spots)
    return (own or other)[0]
