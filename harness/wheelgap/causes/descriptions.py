"""Words a cause and its remedy. Only what a swap has tested is stated flatly."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from wheelgap.causes import reasons
from wheelgap.causes.difference import (
    ABSENT,
    FILE_KINDS,
    A,
    B,
    Difference,
    Sides,
    Value,
    contrast,
    title,
)
from wheelgap.causes.model import LEAST_SHARE, Cause, Change, Experiment, Spot, Status
from wheelgap.causes.profiles import Profiles, Slice
from wheelgap.causes.profiling.landmarks import WELL_MARKED
from wheelgap.causes.reasons import Reason, Suspect
from wheelgap.causes.trials import Block
from wheelgap.introspect.signatures import families
from wheelgap.system.text import some

_MOST_UNSEEN_PARTS = 3


@dataclass(frozen=True)
class Draft:
    """A cause whose sentences are still in parts. The other fields are those of a `Cause`.

    `remedy` undoes what was swapped. `advice` is a further thing to try, which no swap has tested.
    `experiments` and `notes` are what the search for its `changes` adds to those of the gap.
    """

    differences: Block
    component: str
    share: float
    subject: str
    details: tuple[str, ...]
    remedy: str
    evidence: tuple[str, ...] = ()
    advice: str | None = None
    status: Status = "confirmed"
    interval: tuple[float, float] | None = None
    together_with: tuple[str, ...] = ()
    changes: tuple[Change, ...] = ()
    experiments: tuple[Experiment, ...] = ()
    notes: tuple[str, ...] = ()

    def remarking(self, remark: str) -> "Draft":
        """The same, with a remark in brackets at its end."""
        return replace(self, details=(*self.details[:-1], f"{self.details[-1]} ({remark})"))

    def finished(self) -> Cause:
        detail = "; ".join(self.details)
        return Cause(
            self.component,
            self.status,
            self.share,
            summary=f"{self.subject}: {detail}",
            evidence=self.evidence,
            remedy=f"{self.remedy}. {_to_try(self.advice)}" if self.advice else self.remedy,
            together_with=self.together_with,
            interval=self.interval,
            differences=tuple(each.id for each in self.differences),
            subject=self.subject,
            detail=detail,
            changes=self.changes,
        )


def describe(sides: Sides, profiles: Profiles | None, members: Block, share: float) -> Draft:
    """Some differences as one cause, with what their bytes and the profiles say of it.

    `share` is negative where they favour the side that is slower on the whole.
    """
    worse = sides.slow if share > 0 else 1 - sides.slow
    own = shown = None
    if profiles:
        own = shown = Slice.of(profiles, functools.partial(owns, members))
        if own.share / share < 0.5:
            # The time goes in code that they call, or in waiting. But where only a small part of
            # the gap is theirs, the rest of the profile is not.
            own, shown = None, Slice.of(profiles) if share >= 0.5 else None
    if has_files := any(each.kind in FILE_KINDS for each in members):
        has_samples = bool(profiles and all(each.samples for each in profiles))
        draft = _of_files(sides, members, share, own, worse, has_samples)
    else:
        draft = _of_values(members, share, worse)
    if not shown:
        return draft
    # A function, a patch or a feature says by its name where the time goes.
    needs_place = has_files or members[0].kind in ("setting", "version", "input")
    place = (
        reasons.from_profile(shown, worse, functools.partial(owns, members), share)
        if needs_place
        else None
    )
    details = (*draft.details, *filter(None, [place]))
    return replace(draft, details=details, evidence=tuple(reasons.evidence(shown, worse)))


def remedy_of_gap(causes: Sequence[Draft]) -> str | None:
    """The remedies of the largest cause and of any other large one, the tested ones first."""
    tested, to_try = list[str](), list[str]()
    for at, cause in enumerate(sorted(causes, key=lambda cause: -cause.share)):
        # To mend a cause with a negative share would widen the gap.
        if cause.share > (LEAST_SHARE if at else 0):
            if cause.status == "confirmed":
                tested.append(cause.remedy)
            if cause.advice or cause.status != "confirmed":
                to_try.append(_to_try(cause.advice or cause.remedy))
    return ". ".join(dict.fromkeys([*tested, *to_try])) or None


def owns(members: Block, spot: Spot) -> bool:
    """Whether a spot lies in the code of one of these differences."""
    return any(each.owns and each.owns(spot) for each in members)


def _to_try(remedy: str) -> str:
    return f"Try this: {remedy[0].lower()}{remedy[1:]}"


def _of_values(members: Block, share: float, worse: int) -> Draft:
    """Members with the same values are named together, as in "f and g: 1 in A, 2 in B"."""
    alike = {each.values: [m for m in members if m.values == each.values] for each in members}
    (values, first), *rest = alike.items()
    details = contrast(*values), *(f"{title(same)}: {contrast(*each)}" for each, same in rest)
    remedy = ". ".join(dict.fromkeys(each.remedies[1 - worse] for each in members))
    return Draft(members, members[0].component, share, title(first), details, remedy)


def _of_files(
    sides: Sides, members: Block, share: float, own: Slice | None, worse: int, has_samples: bool
) -> Draft:
    """Whole files, under the name of the leading one, with the reasons that its bytes give.

    `own` is the members' part of the profile, if the time goes there.
    """
    files = [each for each in members if each.kind in FILE_KINDS]
    hottest = _hottest(files, own, worse)
    lead = _leading(files, hottest, worse)
    suspect = _suspect(sides, lead, own, worse)
    # What the bytes tell, such as a lost feature, bears on speed.
    why = [] if sides.excess else list(reasons.from_bytes(suspect))
    if hottest and hottest is not lead:
        why.append(
            Reason(
                f"the likely part is {hottest.subject}, {contrast(*hottest.values)}", is_part=True
            )
        )
    elif own and not any(each.remedy for each in why):
        why += _compiled_in(suspect, own)
    if not any(each.remedy or each.is_part for each in why):
        why += _unseen_parts(sides, lead, has_samples)
    others = [each for each in members if each is not lead]
    apart = [each for each in others if each.component != lead.component]
    remedy = lead.remedies[1 - worse]
    if taken := dict.fromkeys(each.component for each in apart if not each.is_only_on(worse)):
        remedy += f", along with {'AB'[1 - worse]}'s {some(list(taken), 3)}"
    return Draft(
        members,
        lead.component,
        share,
        subject=f"{lead.subject}, together with {title(others)}" if others else lead.subject,
        details=(contrast(*lead.values), *(each.text for each in why if each.text)),
        remedy=remedy,
        advice=next((each.remedy for each in why if each.remedy), None),
        together_with=tuple(dict.fromkeys(each.component for each in apart)),
    )


def _hottest(files: list[Difference], own: Slice | None, worse: int) -> Difference | None:
    """The member whose code holds the most of the extra time."""
    held = {d: own.split(d.owns)[0].extra(worse) for d in files if own and d.owns}
    # The time of Python code belongs to its package and to the interpreter alike.
    return max(held, key=lambda each: (held[each], each.kind == "python"), default=None)


def _leading(files: list[Difference], hottest: Difference | None, worse: int) -> Difference:
    """The member to name first: the hottest, or else the one that calls the others."""
    kept = [each for each in files if not each.is_only_on(worse)] or files
    # Another release of its caller may just call a library more, which no profile shows.
    has_release = any(each.kind == "release" and not each.is_unloaded for each in kept)
    if hottest and hottest in kept and (hottest.kind in ("release", "python") or not has_release):
        return hottest
    known = {each.name for each in families.signatures()}
    return min(
        kept, key=lambda d: (d.is_unloaded, FILE_KINDS.index(d.kind), d.component not in known)
    )


def _suspect(sides: Sides, lead: Difference, own: Slice | None, worse: int) -> Suspect:
    """The lead's ELF files: those in which the most of the extra time goes, or else all."""
    parts = own.by(lambda spot: spot.component).values() if own else ()
    part = max(parts, key=lambda each: each.extra(worse), default=None)
    hot = {spot.file for side in part.spots for spot in side} if part else set()
    builds = []
    for footprint, files in zip(sides.footprints, lead.files, strict=True):
        binaries = sorted(files & footprint.binaries)
        builds.append(
            [footprint.build(f) for f in [f for f in binaries if f.name in hot] or binaries]
        )
    return Suspect(lead.component, (builds[A], builds[B]), worse, len(set(lead.values)) == 1)


def _compiled_in(holder: Suspect, own: Slice) -> Iterator[Reason]:
    """What differs in a library that is compiled into the files, if it holds the extra time."""
    parts = own.by(lambda spot: spot.component)
    name = max(parts, key=lambda each: parts[each].extra(holder.worse), default=holder.component)
    inner = replace(holder, component=name)
    if name in families.of(holder.component).members:
        return
    if (one := inner.copy(A)) and (other := inner.copy(B)):
        values = Value.of(one), Value.of(other)
        is_same = values[A] == values[B]
        yield Reason(f"the likely part is the {name} inside it, {contrast(*values)}", is_part=True)
        # Compilers and flags are recorded for the whole file, and say nothing of this part.
        yield from reasons.lost_features(inner)
        if not is_same:
            yield Reason("", f"Build against {values[1 - holder.worse]}")


def _unseen_parts(sides: Sides, holder: Difference, has_samples: bool) -> Iterator[Reason]:
    """The compiled-in libraries that differ, and that the profile can neither blame nor clear."""
    a, b = (
        {
            copy.name: Value.of(copy)
            for file in sorted(files & side.binaries)
            for copy in side.build(file).components
            if copy.active and copy.linkage == "static"
        }
        for side, files in zip(sides.footprints, holder.files, strict=True)
    )
    names = sorted((a.keys() | b.keys()) - (WELL_MARKED if has_samples else set()))
    pairs = [(a.get(name, ABSENT), b.get(name, ABSENT)) for name in names]
    if differing := [f"({contrast(one, other)})" for one, other in pairs if one != other]:
        yield Reason(f"what is compiled into it differs {some(differing, _MOST_UNSEEN_PARTS)}")
