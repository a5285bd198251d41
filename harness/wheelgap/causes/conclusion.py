"""A gap's record, from its differences, profiles and trials."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from wheelgap.causes import blame, ranking
from wheelgap.causes.blame import Evidence
from wheelgap.causes.descriptions import Draft, remedy_of_gap
from wheelgap.causes.difference import Difference, Sides
from wheelgap.causes.differences import inputs
from wheelgap.causes.model import (
    LEAST_SHARE,
    Cleared,
    Effort,
    Gap,
    Listed,
    Standing,
    of_experiment,
    of_gap,
)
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
    gap: Gap,
    known: Evidence,
    found: Sequence[Difference],
    search: Search | None,
    effort: Effort,
    deepened: Callable[[Draft], Draft] | None = None,
) -> Gap:
    """The gap with its causes, its remedy, and what became of each difference that was `found`.

    Each cause that a swap found is `deepened` by what is known of its inside. It changes nothing,
    so it can be called while the search is still going on.
    """
    idle = ranking.rank(known.sides, found, known.profiles).idle
    tried = search.all() if search else []
    swapped = blame.from_swaps(known, search.trials if search else [])
    blamed = list(map(deepened, swapped) if deepened else swapped)
    by_swaps = {each: _listed(each, each in idle, search, blamed) for each in found}
    unsettled = [each for each in found if by_swaps[each].standing not in _SETTLED]
    # A setting's time lands in some library, which is not to blame for it.
    if not any(each.kind in ("setting", "version") for each in unsettled):
        blamed += _from_profiles(known, unsettled, search, tuple(blamed))
    remedy = remedy_of_gap(blamed)  # by what each cause moves alone
    blamed = blame.along_path(blamed, search.path if search else ())
    blamed.sort(key=lambda cause: -cause.share)
    is_open = any(cause.status == "likely" or cause.together_with for cause in blamed) or not blamed
    gap = replace(
        gap,
        remedy=remedy,
        profiles=known.profiles,
        differences=tuple(_listed(each, each in idle, search, blamed) for each in found),
        experiments=(
            *(blame.experiment(each) for each in tried if not _is_spare(each, search)),
            *(each for cause in blamed for each in cause.experiments),
        ),
        cleared=tuple(
            Cleared(each.component, each.subject, each.detail)
            for each in by_swaps.values()
            if each.standing == "ruled out"
        ),
        offers=inputs.offers(known.sides) if is_open and not effort.rebuild else (),
        notes=(*gap.notes, *_notes(known, found, tried), *(n for c in blamed for n in c.notes)),
    )
    if any(abs(cause.share) > _MOST_SHARE for cause in blamed):
        return _in_seconds(gap, blamed, known.sides)
    return _in_shares(gap, blamed, search.together if search else None)


def _in_shares(gap: Gap, blamed: Sequence[Draft], together: Trial | None) -> Gap:
    """The gap shared out among its causes, what they move only together, and what is left."""
    interaction = None
    if together and together.share and together.moved and blamed:
        rest = blame.beyond(together.moved.share, blamed)
        interaction = rest if rest.leaves_out_zero and abs(rest.value) >= LEAST_SHARE / 2 else None
    left = 1 - _total(blamed) - (interaction.value if interaction else 0)
    causes = tuple(each.finished() for each in blamed)
    return replace(gap, causes=causes, interaction=interaction, unexplained=left)


def _in_seconds(gap: Gap, blamed: Sequence[Draft], sides: Sides) -> Gap:
    """The gap with each cause's time, or other measure, in place of its share."""
    own = sides.excess
    whole, measure = (own.b - own.a, own.measure) if own else (sides.extra_seconds, None)
    timed = (each.remarking(f"{of_gap(each.share * whole, measure)} for B") for each in blamed)
    causes = tuple(replace(each.finished(), share=None, interval=None) for each in timed)
    note = "The gap is too small to share out: it is what is left of larger effects."
    return replace(gap, causes=causes, notes=(*gap.notes, note))


def _total(blamed: Sequence[Draft]) -> float:
    return sum(cause.share for cause in blamed)


def _from_profiles(
    known: Evidence, unsettled: Sequence[Difference], search: Search | None, proven: Sequence[Draft]
) -> Iterator[Draft]:
    """Likely causes. The narrower differences come first, and so claim their code."""
    trials = search.trials if search else []
    block_of = {each: block for trial in trials for block in trial.blocks for each in block}
    blocks = list(dict.fromkeys(block_of.get(each, (each,)) for each in unsettled))
    trial_of = {each: trial for trial in trials for each in trial.differences}
    has_results = any(trial.moved for trial in trials)
    for cause in blame.from_profiles(known, blocks, 1 - _total(proven)):
        trial = trial_of.get(cause.differences[0])
        if trial and trial.moved:
            # A swap that settled nothing still says how much the profile may claim.
            if (share := trial.moved.share).low > 0:
                yield replace(cause, share=min(cause.share, share.value))
        # Once any swap has a result, one that there was no time for is only listed.
        elif not trial or trial.failure or not has_results:
            yield cause


def _listed(
    one: Difference, is_idle: bool, search: Search | None, blamed: Sequence[Draft]
) -> Listed:
    """What became of one difference."""
    tried = [each for each in search.all() if one in each.differences] if search else []
    own = [each for each in tried if search and each is not search.together and not each.upon]
    # The narrowest trial that gave a result speaks for it. Of two swaps, both must clear it.
    last = min(
        own,
        key=lambda each: (not each.moved, len(each.differences), each.outcome == "cleared"),
        default=None,
    )
    standing: Standing = "not tested"
    detail = ""
    if any(one in cause.differences for cause in blamed):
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
    a, b = map(str, one.values)
    return Listed(one.id, one.component, one.subject, a, b, standing, detail)


def _is_spare(trial: Trial, search: Search | None) -> bool:
    """Whether it has no result because none was needed, and not for lack of time."""
    return bool(search and search.is_covered and trial.is_optional and trial.outcome == "not run")


def _is_unaccounted(trial: Trial, blamed: Sequence[Draft]) -> bool:
    """Whether most of what it moved belongs to no cause."""
    members = set(trial.differences)
    own = _total([cause for cause in blamed if members.intersection(cause.differences)])
    return trial.share >= LEAST_SHARE and own < trial.share / 2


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
        for name in footprint.packed_files():
            yield f"No profile of the code: {'AB'[side]}'s {name} is packed, which blinds perf."
