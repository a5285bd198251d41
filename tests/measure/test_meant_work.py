"""What is timed is the work that was meant: fresh input, a fresh process, and a result read."""

import contextlib
import sys
from pathlib import Path

import pytest

from tests import timing
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import comparison
from wheelgap.measure.model import Job, Pair, Side, Skipped, Turn
from wheelgap.measure.runner import Runner

SIDE = Side("a", Path(sys.executable))
SLEEP = "from time import sleep\n"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def timed(statement, setup=""):
    """The seconds of one run, and what the result says of the work or why there is none."""
    with contextlib.closing(Runner([SIDE], Job(WorkloadSpec(statement, setup)))) as runner:
        (seconds,) = runner.round(0.01)
    return seconds, runner.failures[0].reason if runner.failures else runner.observed[0].work


@pytest.mark.parametrize(
    ("statement", "setup"),
    [
        ("sleep(a[0] / 100); a.sort()", "a = [3, 1, 2]"),
        ("sleep(a[0] / 100); a = sorted(a)", "a = [3, 1, 2]"),
        ("sleep(a[0] / 100); sort()", "a = [3, 1, 2]; sort = a.sort"),
        ("sleep(a.pop('k'))", "a = {'k': 0.03, 'cannot be pickled': lambda: 0}"),
        ("sleep(sum(a))", "sleep(1); a = (n / 100 for n in (1, 2))"),
        ("work()", "a = iter([0.01, 0.02])\ndef work(): sleep(sum(a))"),
        ("sleep(a.pop())", "import multiprocessing as m; m.set_start_method('spawn'); a = [0.03]"),
        ("sleep(len(a.read()) / 100)", "import io; a = io.BytesIO(b'abc')"),
        (
            "sleep(a[0] * a.strides[0] / 1600); a.sort()",
            "import numpy; a = numpy.array([3.0, 0, 1, 0])[::2]",
        ),
    ],
)
def test_a_statement_that_changes_its_input_gets_it_fresh_and_untimed(
    statement, setup, simulated_clock
):
    seconds, work = timed(statement, SLEEP + setup)
    assert seconds == pytest.approx(0.03, rel=0.01), work
    assert "fresh a" in work


def test_input_that_is_only_read_and_a_stream_are_left_as_they_are(simulated_clock):
    setup = "import itertools; a, stream = [3, 1], itertools.chain([1.0], itertools.repeat(0.03))"
    assert timed("sorted(a); sleep(next(stream))", SLEEP + setup) == (
        pytest.approx(0.03, rel=0.01),
        None,
    )


@pytest.mark.parametrize(
    ("statement", "setup"),
    [
        ("work()", "def work(): yield sleep(0.03)"),
        ("result = map(sleep, [0.01, 0.02])", ""),
        ("work()", "async def work(): sleep(0.03)"),
        ("Future()", "class Future:\n add_done_callback = None\n def result(_): sleep(0.03)"),
    ],
)
def test_a_lazy_result_is_read(statement, setup, simulated_clock):
    seconds, work = timed(statement, SLEEP + setup)
    assert seconds == pytest.approx(0.03, rel=0.01), work
    assert "is read" in work


def test_a_short_statement_that_the_sides_time_in_different_ways_gets_no_ratio(simulated_clock):
    statement = WorkloadSpec("sleep(1e-6); a.extend(context.arguments)", f"{SLEEP}a = []")
    other = Side("b", SIDE.wheel, {"grows": "1"})
    found = timing.compare(SIDE, other, Job(statement))
    assert isinstance(found, Skipped) and "too short" in found.reason


def test_a_loop_beside_an_import_is_work():
    assert "imports are done once" in timed("import json; [x for x in xs]", "xs = [1]")[1]


def test_a_write_through_a_link_stays_in_the_workers_folder(tmp_path):
    Path("run1.txt").write_text("mine")
    Path("latest.txt").symlink_to("run1.txt")
    assert timed("print(1, file=open('latest.txt', 'w'))")[0]
    assert Path("run1.txt").read_text() == "mine"


def test_a_pool_is_no_input_that_changes():
    setup = "from concurrent.futures import ThreadPoolExecutor; pool = ThreadPoolExecutor(1)"
    assert timed("pool.submit(abs, 1).result()", setup)[1] is None


def test_an_iterator_with_no_end_is_refused():
    assert "does not seem to end" in timed("itertools.repeat(0)", "import itertools")[1]


def test_each_import_is_timed_in_a_process_of_its_own(tmp_path):
    log = tmp_path / "log"
    Path("slow.py").write_text(f"import os; print(os.getpid(), file=open('{log}', 'a'))")
    with (
        contextlib.closing(Runner([SIDE], Job(WorkloadSpec("import slow")))) as runner,
        runner.warmed(0) as one,
    ):
        before = log.read_text().split()
        assert [one.turn().items, one.turn().items] == [1, 1]
    assert len(set(log.read_text().split())) == len(before) + 2


def test_an_import_that_the_setup_has_done_is_refused():
    assert "leave it out of the setup" in timed("import json", "import json")[1]


def test_a_script_can_prepare_each_turn_untimed(simulated_clock):
    script = SLEEP + "def before_turn(_): sleep(0.5)\ndef turn(_): sleep(0.03)"
    Path("work.py").write_text(script)
    assert timed("work.py")[0] == pytest.approx(0.03, rel=0.01)


def test_sides_that_return_different_counts_get_the_reason_and_no_ratio():
    script = "import os\ndef turn(_): sleep(0.003); return int(os.environ.get('SIZE', 8000))"
    Path("work.py").write_text(SLEEP + script)
    result = timing.compare(
        SIDE, Side("b", SIDE.wheel, {}, {"SIZE": "4000"}), Job(WorkloadSpec("work.py"))
    )
    assert isinstance(result, Skipped) and not result.failed
    assert "returns 8,000 on a and 4,000 on b" in result.reason


def test_counts_that_vary_are_doubted_only_once_they_differ_beyond_chance():
    def pairs(*rounds):
        return [Pair(1, 1, *((Turn(1, n), Turn(1, n + 9)) for n in each)) for each in rounds]

    assert not comparison.why_counts_differ(
        SIDE, SIDE, pairs((10, 30), (30, 10), (10, 40), (20, 20)), 0.03
    )
    halved = pairs((100, 50), (101, 50), (99, 50), (100, 49), (102, 51))
    assert comparison.why_counts_differ(SIDE, SIDE, halved, 0.03)
    assert not comparison.why_counts_differ(
        SIDE, Side("b", SIDE.wheel, {"batch": "50"}), halved, 0.03
    )
