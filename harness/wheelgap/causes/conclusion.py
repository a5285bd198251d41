"""A gap's record, from its differences, profiles and trials."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from wheelgap.causes import blame, ranking, remedies
from wheelgap.causes.blame import Evidence
from wheelgap.causes.difference import Difference
from wheelgap.causes.differences import inputs
from wheelgap.causes.model import (
    LEAST_SHARE,
    Cause,
    Cleared,
    Effort,
    Estimate,
    Gap,
    Listed,
    Standing,
    of_experiment,
    per_item,
)
from wheelgap.causes.profiling.footprint import Footprint
from wheelgap.causes.search import Search
from wheelgap.causes.trials import Trial

# A share beyond this says only that the gap is what is left of larger effects that cancel.
_MOST_SHARE = 2.0
_SETTLED = ("cause", "ruled out", "idle")
_STANDINGS: dict[str, Standing] = {
    "cleared": "ruled out",
    "not swappable": "not swappable",
    "not run": "not tested",
}


def draw(
    gap: Gap, known: Evidence, found: Sequence[Difference], search: Search | None, effort: Effort
) -> Gap:
    trials = search.trials if search else []
    tried = search.all() if search else []
    blamed = list(blame.from_swaps(known, trials))
    idle = ranking.find(known.sides, found, known.profiles).idle
    listed = {each: _listed(each, each in idle, search, blamed) for each in found}
    open_ = [each for each in found if listed[each].standing not in _SETTLED]
    # A setting's time lands in some library, which is not to blame for it.
    if not any(each.kind in ("setting", "version") for each in open_):
        blamed += _from_profiles(known, open_, search, tuple(blamed))
    remedy = remedies.of_gap(blamed)  # by what each cause moves alone
    blamed = blame.along_path(blamed, search.path if search else ())
    blamed.sort(key=lambda cause: -(cause.share or 0))
    interaction = _interaction(search.together if search else None, blamed)
    notes = list(_notes(known, found, tried))
    if any(abs(cause.share or 0) > _MOST_SHARE for cause in blamed):
        notes.append("The gap is too small to share out: it is what is left of larger effects.")
        blamed, interaction = [_in_seconds(cause, known) for cause in blamed], None
    is_shared_out = all(cause.share is not None for cause in blamed)
    is_open = any(cause.status == "likely" or cause.together_with for cause in blamed) or not blamed
    return replace(
        gap,
        causes=tuple(blamed),
        remedy=remedy,
        interaction=interaction,
        unexplained=1 - _total(blamed) - (interaction.value if interaction else 0)
        if is_shared_out
        else None,
        profiles=known.profiles,
        differences=tuple(_listed(each, each in idle, search, blamed) for each in found),
        experiments=tuple(blame.experiment(each) for each in tried if not _is_spare(each, search)),
        cleared=tuple(
            Cleared(each.component, each.subject, listed[each].detail)
            for each in found
            if listed[each].standing == "ruled out"
        ),
        offers=inputs.offers(known.sides.case) if is_open and not effort.rebuild else (),
        notes=(*gap.notes, *notes),
    )


def packed_files(footprint: Footprint) -> list[str]:
    own = footprint.binaries & footprint.places.keys()
    return sorted(file.name for file in own if footprint.build(file).packed)


def _total(blamed: Sequence[Cause]) -> float:
    return sum(cause.share or 0 for cause in blamed)


def _from_profiles(
    known: Evidence, open_: Sequence[Difference], search: Search | None, proven: Sequence[Cause]
) -> Iterator[Cause]:
    """Likely causes. The narrower differences come first in `open_`, and so claim their code."""
    trials = search.trials if search else []
    block_of = {each: block for trial in trials for block in trial.blocks for each in block}
    blocks = list(dict.fromkeys(block_of.get(each, (each,)) for each in open_))
    trial_of = {each.id: trial for trial in trials for each in trial.differences}
    has_results = any(trial.moved for trial in trials)
    for cause in blame.from_profiles(known, blocks, 1 - _total(proven)):
        trial = trial_of.get(cause.differences[0])
        if trial and trial.moved:
            # A swap that settled nothing still says how much the profile may claim.
            if (share := trial.moved.share).low > 0:
                yield replace(cause, share=min(cause.share or 0, share.value))
        # Once any swap has a result, one that there was no time for is only listed.
        elif not trial or trial.failure or not has_results:
            yield cause


def _listed(
    one: Difference, is_idle: bool, search: Search | None, blamed: Sequence[Cause]
) -> Listed:
    tried = [each for each in search.all() if one in each.differences] if search else []
    own = [each for each in tried if search and each is not search.together and not each.upon]
    # The narrowest trial that gave a result speaks for it. Of two ways, both must clear it.
    last = min(
        own,
        key=lambda each: (not each.moved, len(each.differences), each.outcome == "cleared"),
        default=None,
    )
    standing: Standing = "not tested"
    detail = ""
    if any(one.id in cause.differences for cause in blamed):
        standing = "cause"
    elif is_idle and (not last or _is_spare(last, search)):
        standing = "idle"
        detail = "No worker loaded it." if one.is_unloaded else "Neither side spends time in it."
    elif last and _is_spare(last, search):
        detail = "The causes cover the gap without it."
    elif last:
        standing = _STANDINGS.get(last.outcome, "inconclusive")
        detail = last.failure or of_experiment(blame.experiment(last))
        # Where either of two causes is enough, neither moves the gap alone.
        if standing == "ruled out" and (wider := [t for t in tried if _is_unaccounted(t, blamed)]):
            standing = "inconclusive"
            detail += f" {of_experiment(blame.experiment(wider[0]))}"
    return Listed(one.id, one.component, one.subject, *one.values, standing, detail)


def _is_spare(trial: Trial, search: Search | None) -> bool:
    """Whether it has no result because none was needed, and not for lack of time."""
    return bool(search and search.is_covered and trial.is_optional and trial.outcome == "not run")


def _is_unaccounted(trial: Trial, blamed: Sequence[Cause]) -> bool:
    """Whether most of what it moved belongs to no cause."""
    ids = {each.id for each in trial.differences}
    own = _total([cause for cause in blamed if ids.intersection(cause.differences)])
    return trial.share >= LEAST_SHARE and own < trial.share / 2


def _interaction(together: Trial | None, blamed: Sequence[Cause]) -> Estimate | None:
    if not together or not together.share or not together.moved or not blamed:
        return None
    rest = blame.beyond(together.moved.share, blamed)
    return rest if rest.leaves_out_zero and abs(rest.value) >= LEAST_SHARE / 2 else None


def _in_seconds(cause: Cause, known: Evidence) -> Cause:
    moved = per_item((cause.share or 0) * known.sides.case.difference, signed=True)
    cause = cause.worded(cause.subject, f"{cause.detail} ({moved} for B)")
    return replace(cause, share=None, interval=None)


def _notes(known: Evidence, found: Sequence[Difference], tried: Sequence[Trial]) -> Iterator[str]:
    timed = [trial.moved for trial in tried if trial.moved]
    if timed and not any(moved.gap_is_clear for moved in timed):
        yield (
            "The gap is too small to share out: in the swaps' rounds it hardly stood out from the "
            "noise. Raise --budget, or use a quieter machine."
        )
    if not found:
        yield "No difference was found in the settings or the code that the sides ran."
    for side, footprint in enumerate(known.sides.footprints):
        for name in packed_files(footprint):
            yield f"No profile of the code: {'AB'[side]}'s {name} is packed, which blinds perf."
