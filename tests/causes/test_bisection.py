from tests.causes.cases import comparison, side
from wheelgap.causes.bisection import walking
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure.model import Skipped


def search(*times):
    """Builds named 0, 1, … that take these times; `None` does not run."""

    def compare(a, b):
        a_ms, b_ms = times[int(a.label)], times[int(b.label)]
        if a_ms is None or b_ms is None:
            return Skipped(
                (a if a_ms is None else b).label, WorkloadSpec("decode"), "It crashed.", failed=True
            )
        return comparison(a, b, a_ms, b_ms, verdict="same" if abs(b_ms / a_ms - 1) < 0.03 else None)

    builds = [side(str(number)) for number in range(len(times))]
    found = walking.search(builds, lambda pairs: [compare(*pair) for pair in pairs])
    assert len(found.comparisons) <= walking.most_comparisons(len(times))
    return [step.a + step.b for step in found.steps], [each.target for each in found.skipped]


def test_a_slowdown_that_is_later_undone_is_found():
    assert search(1, 1, 2, 2, 1) == (["12", "34"], [])


def test_builds_that_do_not_run_are_skipped_wherever_they_stand():
    assert search(None, None, 1, None, 2, None) == (["24"], ["0", "1", "3", "5"])


def test_small_steps_that_add_up_are_one_step():
    assert search(1, 1.02, 1.04, 1.06, 2) == (["34", "03"], [])


def test_level_builds_have_no_step():
    assert search(1, 1, 1) == ([], [])
