"""Why one side's code is slower, from its bytes and its profile, and what would mend that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from wheelgap.causes.difference import A, B, by_side
from wheelgap.causes.differences.features import SWITCHES, has
from wheelgap.causes.model import COMPUTING, KERNEL, WAITING, Spot, per_item
from wheelgap.causes.profiles import Slice
from wheelgap.introspect.changes import is_optimised, own_flags
from wheelgap.introspect.model import Component, ElfFile
from wheelgap.introspect.signatures import families

# One side runs scalar code where the other runs vector code if their parts of it differ this much.
_VECTOR_CONTRAST = 0.35
# A place with less than this part of the largest place's extra time is not worth a line.
_LEAST_PART = 0.1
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


def from_profile(part: Slice, worse: int) -> str | None:
    """Where the side `worse` spends its extra time in a slice, or None if no place stands out."""
    if not (places := _places(part, worse)):
        return None
    (name, place), who = places[0], "AB"[worse]
    more, hottest = per_item(abs(place.difference)), _hottest(place, worse)
    if name == WAITING:
        return f"{who} spends {more} more {hottest.function}, not computing"
    if name in (KERNEL, COMPUTING):
        return f"{who} spends {more} more {'in the kernel' if name == KERNEL else name}"
    where = name if hottest.only_file_known else f"{name}, mostly {hottest.function}"
    own, other = place.vector(worse), place.vector(1 - worse)
    if own is not None and other is not None and other - own >= _VECTOR_CONTRAST:
        return f"{who} runs scalar code in {where}, where {'AB'[1 - worse]} runs vector code"
    python = [
        sum(spot.seconds for spot in place.spots[side] if spot.interpreted) for side in (A, B)
    ]
    if (
        python[worse] > place.seconds(worse) / 2
        and python[1 - worse] < place.seconds(1 - worse) / 2
    ):
        return f"{who} runs Python in {where}, where {'AB'[1 - worse]} runs compiled code"
    return f"{who} spends {more} more in {where}"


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
