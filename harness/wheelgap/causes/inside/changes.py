"""Words what was found inside a cause: its `changes`, its headline and its remedy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from wheelgap.causes import blame
from wheelgap.causes.blame import Evidence
from wheelgap.causes.descriptions import Draft
from wheelgap.causes.inside.counts import Often
from wheelgap.causes.inside.narrowing import Doubt, Found, Narrowing
from wheelgap.causes.inside.parts import Part, ranked
from wheelgap.causes.model import Change, Status, of_experiment
from wheelgap.causes.shares import FEWEST_ROUNDS
from wheelgap.causes.trials import Trial
from wheelgap.system.secrets import redact
from wheelgap.system.text import counted, some

OUT_OF_TIME = "The time for that was used up."
# More parts than this are too many to be named as one change.
_MOST_TOGETHER = 6
_MOST_TITLES = 3
# A part that no swap has singled out is likely if the profile gives it this much of its cause.
_LIKELY_SHARE, _MOST_LIKELY = 0.3, 2
# Changes take the place of their cause in the headline if they hold this much of its share.
_HEADLINE_SHARE = 0.7
_MOST_DIFF_LINES, _LONGEST_LINE = 400, 300
_DOUBTS: dict[Doubt, str] = {
    "unproven": "its rounds were too few, or too noisy",
    "one way": "swapped in the other direction, it does not bring the gap",
    "unchecked": "it runs in one direction only, and nothing else bears that out",
    "caller": "its swap may merely pass by another change",
}


@dataclass
class Inside:
    """What is known of the inside of one confirmed `trial`.

    `parts` changed and ran. `often` is what the slower side calls far more often. `stopped` says
    why there is no `narrowing`. `in_sources` are the likely changes in the sources of compiled
    modules, and `on_sources` the notes on those.
    """

    trial: Trial
    parts: Sequence[Part] = ()
    often: Often | None = None
    narrowing: Narrowing | None = None
    stopped: str | None = None
    in_sources: list[Change] = field(default_factory=list)
    on_sources: list[str] = field(default_factory=list)

    @property
    def is_one_file(self) -> bool:
        """Whether the trial itself swapped its one part and nothing else, and so confirms that."""
        is_whole = not self.narrowing and not self.stopped
        return is_whole and len(self.parts) == len(self.trial.differences) == 1


@dataclass(frozen=True)
class _Named:
    """A change with its `title`. `is_remedy` says that a swap has taken it from the slower side."""

    change: Change
    title: str
    is_remedy: bool = False


def deepened(cause: Draft, inside: Inside, known: Evidence) -> Draft:
    """The cause with its changes, which lead its headline as far as they explain it."""
    slow, found = known.sides.slow, inside.narrowing.found if inside.narrowing else []
    proven = [each for one in found if not one.doubt for each in _of_swap(one, slow)]
    if inside.is_one_file:
        proven = [_named(inside.parts[0], "confirmed", cause.share)]
    doubted = [each for each in found if each.doubt and _is_telling(each)]
    rest = [
        *(each for one in doubted for each in _of_swap(one, slow)),
        *_likely(inside, cause.share),
    ]
    rest += map(_of_source, inside.in_sources)
    named = {(each.change.file, each.change.function): each for each in reversed([*proven, *rest])}
    ordered = [each for each in (*proven, *rest) if each in named.values()]
    ordered.sort(key=lambda each: _place(each.change))
    share = sum(each.share for each in found if not each.doubt and _is_named(each))
    if inside.narrowing or inside.stopped:
        cause = _headed(cause, ordered, share, slow)
    else:  # the cause names its one file already
        cause = _headed(cause, [each for each in ordered if each not in proven], share, slow)
    tried = (t for each in found for t in (each.trial, each.reverse) if t and t.moved)
    swaps = [each for each in tried if each.moved and each.moved.rounds >= FEWEST_ROUNDS]
    swaps += _failed_builds(inside)
    experiments = tuple(map(blame.experiment, dict.fromkeys(swaps)))
    said = [of_experiment(each) for each in experiments if each.outcome == "confirmed"]
    said += [
        f"{'AB'[1 - each.side]} does not run with {each.trial.differences[0].subject} swapped."
        for each in found
        if not each.doubt and each.reverse and each.reverse.failure
    ]
    if often := inside.often:
        cause = replace(cause, details=(*cause.details, _calls(often, slow)))
        a, b = map(_amount, often.calls)
        said.append(f"Calls of {often.title} per {known.sides.comparison.item}: A {a}, B {b}.")
    return replace(
        cause,
        changes=tuple(dict.fromkeys(each.change for each in ordered)),
        evidence=(*cause.evidence[:1], *said, *cause.evidence[1:]),
        experiments=experiments,
        notes=tuple(_notes(inside)),
    )


def _place(change: Change) -> int:
    """What is confirmed comes first. Of the rest, a function says more than a file."""
    return 0 if change.status == "confirmed" else 1 if change.function else 2


def _headed(cause: Draft, named: Sequence[_Named], share: float, slow: int) -> Draft:
    confirmed = [each for each in named if each.change.status == "confirmed"]
    likely = [each.title for each in named if each.change.status == "likely"]
    titles, first, rest = _titles(confirmed), cause.details[:1], cause.details[1:]
    if likely and (not confirmed or not any(each.change.function for each in confirmed)):
        rest = f"the likely part is the change to {likely[0]}", *rest
    if not confirmed:
        return replace(cause, details=(*first, *rest))
    subject = f"the change{'s' * (len(confirmed) > 1)} to {titles}"
    take = f"take {'AB'[1 - slow]}'s {titles.removeprefix('the ')}"
    along = {title for each in confirmed for title in each.change.together_with}
    if along := along - {each.title for each in confirmed}:
        subject += f", swapped with {len(along)} more that it needs"
        take += f", along with {some(sorted(along), _MOST_TITLES)}"
    if share < _HEADLINE_SHARE * cause.share:
        part = f"{share:.0%} of the gap is {subject}"
        return replace(cause, details=(*first, part, *rest), advice=cause.advice or take)
    cause = replace(cause, subject=subject, details=(*first, *rest))
    if all(each.is_remedy for each in confirmed):
        return replace(cause, remedy=f"{cause.remedy}, or {take}")
    return replace(cause, advice=cause.advice or take)


def _titles(named: Sequence[_Named]) -> str:
    """Of functions in one file, as in "f(), g() in a.py", only the last names the file."""
    titles = [each.title for each in named]
    if len({each.change.file for each in named}) == 1 and len(named) <= _MOST_TITLES:
        suffix = f" in {named[0].change.file}"
        titles = [*(each.removesuffix(suffix) for each in titles[:-1]), titles[-1]]
    return some(titles, _MOST_TITLES)


def _is_telling(found: Found) -> bool:
    """Whether it is more than noise: its interval leaves out zero, or the profile agrees."""
    moved = found.trial.moved
    return bool(moved and moved.share.low > 0) or bool(_suspicious(list(found.parts), 1))


def _is_small(found: Found) -> bool:
    return found.is_fewest and len(found.parts) <= _MOST_TOGETHER


def _is_named(found: Found) -> bool:
    """Whether its parts, or their one file, can be named as what was swapped."""
    return _is_small(found) or len({each.file for each in found.parts}) == 1


def _of_swap(found: Found, slow: int) -> Iterator[_Named]:
    """What a swap names: its few parts, or else their file. Anything narrower is likely."""
    parts, status = ranked(found.parts), _status(found)
    share = None if found.doubt == "unproven" else found.share
    if _is_small(found):
        for part in _leading(found):
            named = _named(part, status, share)
            others = tuple(each.title for each in parts if each is not part)
            change = replace(named.change, together_with=others)
            yield _Named(change, named.title, found.side == slow)
        parts = _leading(found)
        inner = [each for part in parts for each in _suspicious(part.parts(), found.share)]
        inner += [each for part in parts for each in part.helpers()[:_MOST_LIKELY]]
    else:
        if _is_named(found):
            change = Change(parts[0].file, None, status, share, None)
            yield _Named(change, parts[0].file, found.side == slow)
        inner = _suspicious(parts, found.share)
    yield from (_named(each, "likely", None) for each in inner)


def _leading(found: Found) -> list[Part]:
    """The parts that bear on the time. The others of a group are only needed for its swap."""
    parts = ranked(found.parts)
    least = _LIKELY_SHARE * found.share
    bearing = [each for each in parts if each in found.acting or each.held >= least]
    return [each for each in bearing if not each.is_passed_by] or bearing or parts


def _status(found: Found) -> Status:
    return "likely" if found.doubt else "confirmed"


def _likely(inside: Inside, share: float) -> Iterator[_Named]:
    """Where no swap found anything: what the profile points to, and no swap has cleared."""
    if inside.narrowing and not inside.narrowing.found:
        uncleared = [each for each in inside.parts if not inside.narrowing.is_cleared(each)]
        yield from (_named(e, "likely", None) for e in _suspicious(uncleared, share))


def _suspicious(parts: Sequence[Part], share: float) -> list[Part]:
    return [each for each in ranked(parts)[:_MOST_LIKELY] if each.held >= _LIKELY_SHARE * share]


def _named(part: Part, status: Status, share: float | None) -> _Named:
    return _Named(Change(part.file, part.name, status, share, _cut(part.diff())), part.title)


def _of_source(change: Change) -> _Named:
    title = f"{change.function}() in {change.file}" if change.function else change.file
    return _Named(replace(change, diff=_cut(change.diff)), title)


def _cut(diff: str | None) -> str | None:
    lines = (diff or "").split("\n")
    if more := lines[_MOST_DIFF_LINES:]:
        lines = [*lines[:_MOST_DIFF_LINES], f"\\ {counted(len(more), 'more line')}"]
    return "\n".join(map(_shortened, lines)) or None


def _shortened(line: str) -> str:
    """Credentials are masked first, since half of an address would no longer be known for one."""
    return f"{redact(line)[:_LONGEST_LINE]} …" if line[_LONGEST_LINE:] else line


def _calls(often: Often, slow: int) -> str:
    many, few = often.calls[slow], often.calls[1 - slow]
    if not few:
        return f"{'AB'[slow]} calls {often.title}, which {'AB'[1 - slow]} never calls"
    return f"{'AB'[slow]} calls {often.title} {_amount(many / few)} times as often"


def _amount(count: float) -> str:
    return f"{count:,.0f}" if count >= 10 else f"{count:.2g}"


def _failed_builds(inside: Inside) -> list[Trial]:
    trials = inside.narrowing.trials.items() if inside.narrowing else ()
    return [t for (parts, _), t in trials if t.failure and any(each.is_built for each in parts)]


def _notes(inside: Inside) -> Iterator[str]:
    """Why the proof went no deeper."""
    narrowing, whole = inside.narrowing, inside.trial.differences[0].subject
    for each in narrowing.found if narrowing else ():
        swapped = each.trial.differences[0].subject
        if each.doubt and _is_telling(each):
            yield f"Not confirmed: the change to {swapped}, since {_DOUBTS[each.doubt]}."
        elif not each.doubt and not _is_small(each):
            why = "No fewer would do." if each.is_final else OUT_OF_TIME
            yield f"The gap lies in {len(each.parts)} changes together: {swapped}. {why}"
    yield from inside.on_sources
    if failed_builds := _failed_builds(inside):
        mixes = some([each.differences[0].subject for each in failed_builds], 2)
        yield f"{counted(len(failed_builds), 'mixed tree')} did not build or run, with {mixes}."
    if inside.stopped:
        yield f"The changes inside {whole} were not swapped. {inside.stopped}"
    elif narrowing and not narrowing.found:
        failed = [each.failure for each in narrowing.trials.values() if each.failure]
        ran = [each for each in narrowing.trials.values() if each.moved]
        said = f"{counted(len(ran), 'swap')} of its parts moved little"
        said += f", and {len(failed)} did not run" * bool(failed)
        said = said if ran else "no swap of its parts " + ("would run" if failed else "was timed")
        ending = f" {OUT_OF_TIME}" * bool(narrowing.wanted())
        yield f"No change inside {whole} was singled out: {said}.{ending}"
