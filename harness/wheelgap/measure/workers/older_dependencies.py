"""A second try, on the dependencies of their own time, for sides that fail on the newest."""

from dataclasses import replace

from wheelgap.measure.variants import Roster

NOTE = (
    "The workload failed on the newest dependencies, so both sides ran on those of their own "
    "time. To choose others, use --with."
)
ALSO_FAILED = "It did not run on the dependencies of their own time either. Try pins with --with."


def lanes_for(
    roster: Roster, pair: tuple[int, int], *, b_must_run_today: bool
) -> tuple[int, int] | None:
    """New lanes for a pair of which a side has failed; None if older releases cannot help."""
    failed = [at for at in pair if at in roster.failures]
    if not failed or not roster.may_need_older.issuperset(failed):
        return None
    sides = [roster.sides[at] for at in pair]
    if (b_must_run_today and pair[1] in failed) or sides[0].dependencies.of_its_time:
        return None
    a, b = roster.join(
        [replace(each, dependencies=replace(each.dependencies, of_its_time=True)) for each in sides]
    )
    tables = {at: each.table for at, each in roster.environments.items()}
    is_new = all(
        new in tables and (old not in failed or tables[new] != tables[old])
        for old, new in zip(pair, (a, b), strict=True)
    )
    return (a, b) if is_new else None
