"""Describes a cause that is whole files: all that was swapped, and the likely part of it."""

from collections.abc import Iterator
from dataclasses import replace

from wheelgap.causes import reasons, remedies
from wheelgap.causes.difference import FILE_KINDS, A, B, Difference, Sides, contrast, title
from wheelgap.causes.model import Cause
from wheelgap.causes.profiles import Slice
from wheelgap.causes.reasons import Reason, Suspect
from wheelgap.causes.trials import Block
from wheelgap.introspect.signatures import families
from wheelgap.system.text import some


def describe(sides: Sides, cause: Cause, members: Block, own: Slice | None, worse: int) -> Cause:
    """The cause under the name of its leading member, with the reasons that its bytes give.

    `own` is the members' part of the profile, if the time goes there.
    """
    files = [each for each in members if each.kind in FILE_KINDS]
    hottest = _hottest(files, own, worse)
    lead = _lead(files, hottest, worse)
    suspect = _suspect(sides, lead, own, worse)
    why = list(reasons.from_bytes(suspect))
    if hottest and hottest is not lead:
        why.append(Reason(f"the likely part is {hottest.subject}, {contrast(*hottest.values)}"))
    elif own and not any(each.remedy for each in why):
        why += _compiled_in(suspect, own)
    others = [each for each in members if each is not lead]
    subject = f"{lead.subject}, swapped with {title(others)}" if others else lead.subject
    apart = [each for each in others if each.component != lead.component]
    remedy = lead.remedies[1 - worse]
    if taken := dict.fromkeys(d.component for d in apart if not remedies.is_removal(d, worse)):
        remedy += f", along with {'AB'[1 - worse]}'s {some(list(taken), 3)}"
    details = [contrast(*lead.values), *(each.text for each in why if each.text)]
    return replace(
        cause.worded(subject, "; ".join(details)),
        component=lead.component,
        remedy=remedies.with_advice(remedy, next((r.remedy for r in why if r.remedy), None)),
        together_with=tuple(dict.fromkeys(each.component for each in apart)),
    )


def _extra(part: Slice, worse: int) -> float:
    return part.seconds(worse) - part.seconds(1 - worse)


def _hottest(files: list[Difference], own: Slice | None, worse: int) -> Difference | None:
    """The member whose code holds the most of the extra time."""
    held = {d: _extra(own.split(d.owns)[0], worse) for d in files if own and d.owns}
    # The time of Python code belongs to its package and to the interpreter alike.
    return max(held, key=lambda each: (held[each], each.kind == "python"), default=None)


def _lead(files: list[Difference], hottest: Difference | None, worse: int) -> Difference:
    """The member to name first: the hottest, or else the one that calls the others."""
    kept = [each for each in files if not remedies.is_removal(each, worse)] or files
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
    part = max(parts, key=lambda each: _extra(each, worse), default=None)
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
    name = max(parts, key=lambda each: _extra(parts[each], holder.worse), default=holder.component)
    inner = replace(holder, component=name)
    if name in families.of(holder.component).members:
        return
    if (one := inner.copy(A)) and (other := inner.copy(B)):
        values = one.label, other.label
        is_same = values[A] == values[B]
        yield Reason(f"the likely part is the {name} inside it, {contrast(*values)}")
        # Compilers and flags are recorded for the whole file, and say nothing of this part.
        yield from reasons.lost_features(inner)
        if not is_same:
            yield Reason("", f"Build against {values[1 - holder.worse]}")
