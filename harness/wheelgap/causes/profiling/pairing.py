"""Gives one piece of code one name on both sides, where only one side's file has its symbols."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from wheelgap.causes.profiling.attribution import Native
from wheelgap.causes.profiling.codemap import Function
from wheelgap.introspect.model import stem
from wheelgap.introspect.signatures import families


def common_names(a: Collection[Native], b: Collection[Native]) -> Callable[[Native], str | None]:
    """How to name the functions that were sampled on two sides.

    A stripped function takes the symbol of the one function on the other side that has the same
    instructions. Any other symbol that the stripped side cannot know is dropped on both.
    """
    names: dict[Function, str | None] = {}
    one, other = _by_family(a), _by_family(b)
    for family in one.keys() & other.keys():
        for own, others in (one[family], other[family]), (other[family], one[family]):
            if not (stripped := {function for function in others if function.is_stripped}):
                continue
            with_symbols = {file for function, file in others.items() if not function.is_stripped}
            named = [f for f, file in own.items() if not f.is_stripped and file not in with_symbols]
            names |= {function: function.stripped_name for function in named}
            twins = _by_shape(stripped) if named else {}
            for shape, function in _by_shape(named).items():
                if shape in twins:
                    names[function] = names[twins[shape]] = function.name
    return lambda frame: names.get(frame.function, frame.name) if frame.function else None


def _by_family(frames: Iterable[Native]) -> dict[tuple[str, ...], dict[Function, str]]:
    """The functions of each kind of library, such as JPEG, with the stems of their files."""
    found: dict[tuple[str, ...], dict[Function, str]] = defaultdict(dict)
    for frame in frames:
        if frame.function and frame.component:
            found[tuple(families.of(frame.component).members)][frame.function] = stem(frame.file)
    return found


def _by_shape(functions: Iterable[Function]) -> dict[tuple[int, ...], Function]:
    """Those whose instructions are like no other's."""
    found = defaultdict(list)
    for function in functions:
        if function.shape:
            found[function.shape].append(function)
    return {shape: alike[0] for shape, alike in found.items() if len(alike) == 1}
