"""The changed functions in which a profile finds the extra time."""

import functools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from wheelgap.causes import calls
from wheelgap.causes.inside.compiled.definitions import WILDCARD, WORD, language
from wheelgap.causes.inside.compiled.source_trees import Function, SourceTrees
from wheelgap.causes.model import Call, CallTree, Profile
from wheelgap.causes.profiles import Profiles

# A function is worth naming from this share of the gap.
_LEAST_SHARE = 0.15
# About three seconds of parsing. The module's own files come first.
_MOST_PARSED_BYTES = 10 << 20
# A compiler inlines helpers of helpers too, but each further step is more of a guess.
_INLINING_DEPTH = 2
# Where more changed helpers may lie inlined in one function, none of them is likely.
_MOST_INLINED = 3
# What Cython and PyO3 add to the names in the source, for a property and for a wrapper.
_DECORATION = re.compile(
    r"\.__(?:get|set|del)__$|::__py(?:method|function)_(?:get_)?(\w+?)(?:__)?$"
)
_CYTHON_SYMBOL = re.compile(r"__pyx_(?:fuse_[\d_]+__pyx_)?\w+?_\d.*")


@dataclass(frozen=True)
class Suspect:
    """`share` is that of the extra time of which it is the nearest change, if that is known."""

    function: Function
    share: float | None


class Suspects:
    """Matches the calls in some ELF files, given by name, to the functions in their sources.

    `own` are the source files that those are known to be made of. The others are searched later.
    """

    def __init__(
        self,
        profiles: Profiles,
        slow: int,
        binaries: Collection[str],
        trees: SourceTrees,
        own: Sequence[str],
    ) -> None:
        self._profiles, self._slow, self._trees, self._own = _with_trees(profiles), slow, trees, own
        self._gap = profiles[slow].seconds - profiles[1 - slow].seconds
        self._paths = calls.paired(self._profiles) or ({}, {})
        extras = calls.extras(self._profiles, slow)
        self._calls = [each for each in extras if each.kind == "native" and each.file in binaries]
        self._hot = [c for c in self._calls if extras[c].under >= _LEAST_SHARE * self._gap]
        self._parsed: dict[str, list[Function]] = {}
        self._left = _MOST_PARSED_BYTES
        self._inlined = functools.cache(self._find_inlined)
        self._defined = {each: self._definitions(each) for each in self._hot}

    @property
    def unchanged(self) -> list[Function]:
        """The functions that hold the extra time in their own code, and whose source is alike."""
        extras = calls.extras(self._profiles, self._slow)
        hottest = (each for each in self._hot if extras[each].own >= _LEAST_SHARE * self._gap)
        return [f for each in hottest for f in self._defined[each] if not f.is_changed]

    def found(self) -> list[Suspect]:
        """The likeliest first. Each sample counts for the innermost changed function above it.

        A new function counts only if no function of both sides changed to call it. After those
        with a share come the other changed functions that the extra time lies under.
        """
        changed = {call: own for call in self._hot if (own := self._changes(call))}
        held: list[dict[Call, float]] = [defaultdict(float), defaultdict(float)]
        for side, paths in enumerate(self._paths):
            for path, seconds in paths.items():
                above = [each for each in path if each in changed]
                edited = [c for c in above if any(f.is_on_both for f in self._defined[c])]
                if above:
                    held[side][edited[-1] if edited else above[0]] += seconds
        shares = {call: self._share(*(side[call] for side in held)) for call in changed}
        found: dict[Function, float | None] = {}
        for call in sorted(changed, key=lambda each: -shares[each]) if any(shares.values()) else ():
            for function in changed[call]:
                is_sure = len(changed[call]) == 1 or [function] == self._defined[call]
                if shares[call] or function in self._defined[call]:
                    found.setdefault(function, (shares[call] or None) if is_sure else None)
        return [Suspect(function, share) for function, share in found.items()]

    def _share(self, a: float, b: float) -> float:
        """Nothing, unless it is large and stands out from the noise of sampling."""
        extra = b - a if self._slow else a - b
        noise = math.hypot(*map(calls.error, self._profiles, (a, b)))
        is_clear = extra >= max(_LEAST_SHARE * self._gap, calls.STANDARD_ERRORS * noise)
        return min(extra / self._gap, 1.0) if is_clear else 0.0

    def _changes(self, call: Call) -> list[Function]:
        """What changed in a call's code: its own source, and then what may be inlined in it."""
        own = self._defined[call]
        inlined = dict.fromkeys(each for function in own for each in self._inlined(function))
        few = list(inlined) if len(inlined) <= _MOST_INLINED else []
        return [*(each for each in own if each.is_changed), *few]

    def _find_inlined(self, function: Function) -> list[Function]:
        """The changed macros and functions that it uses, and that no sample shows as a call."""
        reached, last = {function: None}, [function]
        for _ in range(_INLINING_DEPTH):
            used = dict.fromkeys(each for user in last for each in self._used_by(user))
            last = [
                f for f in used if f not in reached and not any(is_of(c, f) for c in self._calls)
            ]
            reached |= dict.fromkeys(last)
        return [each for each in reached if each is not function and each.is_changed]

    def _used_by(self, user: Function) -> Iterator[Function]:
        """Only what its file takes in can be inlined, but Rust compiles a crate as a whole."""
        files = [user.file, *self._trees.included(user.file)]
        if language(user.file) == "rust":
            files += filter(self._trees.is_changed, self._own)
        words = user.words(self._slow)
        for file in files:
            if file == user.file or self._trees.is_changed(file):
                used = (each for each in self._functions(file) if each.name[-1] in words)
                # A method's name alone fits many classes.
                known = words | {*user.name}
                yield from (f for f in used if not f.name[1:] or f.name[-2] in known)

    def _definitions(self, call: Call) -> list[Function]:
        """The functions that a call may be. There are several if files or classes share a name."""
        if not (words := _words(call)):
            return []
        for files in self._own, self._trees.shipped():
            naming = [each for each in files if self._may_define(each, words)]
            found = [each for file in naming for each in self._functions(file) if is_of(call, each)]
            if found := found or list(dict.fromkeys(self._listed_as(call, naming))):
                best = max(_likeness(words, each) for each in found)
                return [each for each in found if _likeness(words, each) == best]
        return []

    def _may_define(self, file: str, words: Sequence[str]) -> bool:
        is_cython = language(file) == "cython"
        if is_cython or file.endswith((".src", ".in", ".tp")):
            return file in self._own or any(w.encode() in self._slow_data(file) for w in words[-1:])
        return words[-1].encode() in self._slow_data(file)

    def _listed_as(self, call: Call, files: Iterable[str]) -> Iterator[Function]:
        """The C function that a module's table of methods gives for the name of a call."""
        method = re.escape(call.name.rpartition(".")[2].encode())
        entry = re.compile(rb'\{\s*"%s"\s*,([^,]*),' % method)
        for file in files if "." in call.name else ():
            words = WORD.findall(b" ".join(entry.findall(self._slow_data(file))).decode("latin-1"))
            for other in (file, *self._own) if words else ():
                if words[-1].encode() in self._slow_data(other):
                    yield from (f for f in self._functions(other) if f.name[-1] == words[-1])

    def _slow_data(self, file: str) -> bytes:
        return self._trees.data(file)[self._slow]

    def _functions(self, file: str) -> list[Function]:
        """Those that the slower side has. Nothing, once the time for parsing is used up."""
        if file not in self._parsed:
            size = sum(map(len, {*self._trees.data(file)}))
            found = self._trees.functions(file) if size <= self._left else []
            self._left -= size if size <= self._left else 0
            self._parsed[file] = [each for each in found if each.places[self._slow]]
        return self._parsed[file]


def held(profiles: Profiles, slow: int, binaries: Collection[str]) -> Counter[str]:
    """The share of the gap that lies in or under the code of some ELF files, by component."""
    found: dict[str, float] = defaultdict(float)
    gap = profiles[slow].seconds - profiles[1 - slow].seconds
    for side, paths in enumerate(calls.paired(_with_trees(profiles)) or ()):
        for path, seconds in paths.items():
            if inside := [each for each in path if each.kind == "native" and each.file in binaries]:
                found[inside[-1].component] += seconds / gap * (1 if side == slow else -1)
    return Counter(found)


def is_of(call: Call, function: Function) -> bool:
    """Whether a call's name in a profile may be that of a function in the source."""
    if function.is_macro or not (words := _words(call)):
        return False
    pattern = "".join(map(_pattern, function.name[-2:]))
    if language(function.file) == "cython":
        if _CYTHON_SYMBOL.fullmatch(call.name):
            return bool(
                re.search("".join(rf"_\d*{each}" for each in function.name) + "$", call.name)
            )
        # After the module's name. What is nested in a function is part of it.
        module = re.escape((call.file or "").partition(".")[0])
        return bool(re.search(rf"(^| ){module} {pattern}", " ".join(words) + " "))
    if not re.fullmatch(_pattern(function.name[-1]), words[-1] + " "):
        return False
    # A macro may open a namespace, and a table of methods puts the module's name first.
    return len(words) == 1 or len(function.name) == 1 or function.name[-2] in words


def _pattern(name: str) -> str:
    return re.sub(rf"\{WILDCARD}+", r"\\w*", name) + " "


@functools.lru_cache(maxsize=4096)
def _words(call: Call) -> list[str]:
    """The names in a call's name, which has a space if it only tells where its code lies."""
    name = _DECORATION.sub(r"::\1", call.name)
    return [] if " " in call.name else WORD.findall(re.sub(r"\boperator\b.*", "operator", name))


def _likeness(words: Sequence[str], function: Function) -> tuple[bool, int]:
    """A name that is spelled out fits better than a template's, and one in the right scopes too."""
    scopes = {*function.name, *WORD.findall(function.file)}
    return WILDCARD not in function.name[-1], len(scopes.intersection(words))


def _with_trees(profiles: Profiles) -> Profiles:
    """Profiles with no tree of calls get a flat one, from their spots."""
    if all(each.tree for each in profiles):
        return profiles

    def flat(profile: Profile) -> Profile:
        paths: dict[tuple[Call, ...], float] = defaultdict(float)
        for spot in profile.spots:
            file = None if spot.interpreted else spot.file
            paths[Call(spot.function, "native", spot.component, file),] += spot.seconds
        tree = CallTree.of(paths, profile.samples) if profile.samples else None
        return Profile(profile.seconds, profile.spots, profile.samples, profile.polls, tree)

    return flat(profiles[0]), flat(profiles[1])
