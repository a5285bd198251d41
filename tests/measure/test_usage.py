"""Memory and start-up: on made-up readings, and in real processes whose clock is simulated."""

import contextlib
import random
import re
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.timing import compare
from tests.toolchain import compile_library
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure.model import Job, Memory, Side, Startup
from wheelgap.measure.rounds import Row
from wheelgap.measure.runner import Runner
from wheelgap.measure.usage import readings
from wheelgap.measure.usage.readings import Reading, Usage
from wheelgap.measure.usage.summary import Summary
from wheelgap.system import machine

MB = 1_000_000
PYTHON = Path(sys.executable)


def series(gained, items=10_000, count=100):
    return [Reading(n, gained(n), n / 1000) for n in range(0, items + 1, items // count)]


def soaked(gained, items=10_000, **more):
    return Usage(series(gained, items), peak=20 * MB + int(gained(items)), soaked=50, **more)


def summary(*pairs):
    return Summary([Row(usage=dict(enumerate(pair))) for pair in pairs], (0, 1))


@given(st.integers(200, 10**6), st.integers(0, 10**6))
def test_a_leak_is_measured_through_noise_and_pools(rate, seed):
    noise, pool = random.Random(seed), 16_384

    def gained(n):
        return (rate * n + noise.uniform(0, 100 * rate)) // pool * pool

    assert Usage(series(gained)).growth == pytest.approx(rate, rel=0.15)


@pytest.mark.parametrize(
    "gained",
    [
        lambda n: 5000 * min(n, 7000),  # a cache
        lambda n: 5000 * (n % 3000),  # garbage, collected now and then
        lambda n: 80 * MB * (n > 6000),  # one buffer
        lambda n: 20 * n,  # too little to tell from an allocator's doing
    ],
)
def test_what_does_not_keep_growing_has_no_growth(gained):
    assert Usage(series(gained)).growth == 0


def test_too_few_readings_are_unknown():
    assert summary((Usage(), Usage(series(lambda n: n * MB, 1, 1)))).memory == Memory()


@pytest.mark.parametrize(
    ("a", "b", "is_leak"),
    [
        (soaked(lambda n: 0), soaked(lambda n: 5000 * n), True),
        (soaked(lambda n: 1000 * n), soaked(lambda n: 5000 * n), True),
        (soaked(lambda n: 0), soaked(lambda n: 500 * n), False),  # not far enough
        (soaked(lambda n: 0), soaked(lambda n: 5000 * n, is_filling=True), False),
        # A was quicker to fill the same cache.
        (soaked(lambda n: 5000 * min(n, 12_000), 10**5), soaked(lambda n: 5000 * n), False),
        # Both fill one table, which grows in steps, and B is only the faster.
        (soaked(lambda n: 50 * MB * (n > 9000)), soaked(lambda n: 5000 * n, 30_000), False),
        # A did too few items to show that it lacks the leak.
        (soaked(lambda n: 0, 100), soaked(lambda n: 5000 * n), False),
    ],
)
def test_growth_is_a_leak_only_where_nothing_else_explains_it(a, b, is_leak):
    (found,) = summary((a, b)).excesses()
    assert (found.measure, found.side, found.is_leak) == ("growth", 1, is_leak)


def test_the_faster_side_is_not_blamed_for_doing_more_items():
    slow, fast = (soaked(lambda n: 5000 * n, items) for items in (10_000, 50_000))
    found = summary(*[(slow, fast)] * 4)
    assert (found.memory.a_peak, list(found.excesses())) == (found.memory.b_peak, [])


def test_one_odd_process_makes_no_difference():
    usual, odd = Usage(peak=20 * MB, start_seconds=0.1), Usage(peak=90 * MB, start_seconds=0.9)
    assert not list(summary(*[(usual, usual)] * 3, (usual, odd)).excesses())
    assert [each.measure for each in summary(*[(usual, odd)] * 4).excesses()] == ["peak", "startup"]


# Real processes. Side B does `extra` in each turn, besides sleeping.
WORK = """
import collections, functools, gc, itertools, multiprocessing, time
count, kept = itertools.count().__next__, []
{}
def turn(context):
    time.sleep(0.002)
    if context.arguments:
        extra()
"""


@pytest.fixture
def compared(tmp_path, simulated_clock):
    def call(code, budget=60):
        (script := tmp_path / "work.py").write_text(WORK.format(textwrap.dedent(code)))
        sides = Side("a", PYTHON), Side("b", PYTHON, {"extra": "1"})
        return compare(*sides, Job(WorkloadSpec(str(script))), budget)

    return call


def test_a_cache_that_outlasts_the_timing_is_a_peak_and_no_leak(compared):
    found = compared("def extra(): kept.append(b'x' * 10_000) if len(kept) < 4000 else None")
    assert ([each.measure for each in found.excesses], found.memory.b_growth) == (["peak"], 0)
    assert found.memory.b_peak - found.memory.a_peak == pytest.approx(40 * MB, rel=0.1)


def test_a_cache_that_states_its_limit_is_no_leak_however_large(compared):
    code = """
    cached = functools.lru_cache(10**6)(lambda key: b'x' * 10_000)
    def extra(): cached(count())
    """
    assert not compared(code).excess("growth").is_leak


def test_garbage_is_no_growth(compared):
    code = """
    gc.set_threshold(10**6)
    def extra():
        cycle = [b'x' * 10_000]
        cycle.append(cycle)
    """
    found = compared(code)
    assert (found.excess("growth"), found.memory.b_growth) == (None, 0)


def test_a_larger_budget_tells_a_slow_leak_from_a_cache(compared):
    code = "def extra(): kept.append(bytearray(1000))"
    assert [compared(code, budget).excess("growth").is_leak for budget in (30, 100)] == [
        False,
        True,
    ]


def test_a_childs_leak_counts(compared):
    code = """
    def serve(pipe):
        while pipe.recv(): pipe.send(kept.append(b'x' * 20_000))
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.get_context("fork").Process(target=serve, args=[theirs], daemon=True).start()
    def extra(): ours.send(1); ours.recv()
    """
    leak = compared(code, budget=20).excess("growth")
    assert (leak.is_leak, leak.b) == (True, pytest.approx(20_000, rel=0.1))


def test_a_leak_stays_within_its_part_of_the_machine(compared, monkeypatch):
    monkeypatch.setattr(machine, "memory_bytes", lambda: 400 * MB)
    leak = compared("def extra(): kept.append(b'x' * 200_000)").excess("growth")
    assert leak.gained < 5 * readings.allowance()  # left to itself, it would gain 2 GB


def test_a_brief_peak_counts_and_that_of_sample_does_not(compared):
    code = """
    def extra(): count() % 200 or b'x' * 40_000_000
    def sample(context): return len(b'x' * 150_000_000)
    """
    used = compared(code).memory
    assert used.a_peak < 30 * MB
    assert used.b_peak - used.a_peak == pytest.approx(40 * MB, rel=0.1)


def usage_of(spec):
    runner = Runner([Side("a", PYTHON)], Job(spec))
    try:
        with runner.started([0]) as running:
            running.take_turns([0], 0.001)
            running.read_usage([0])
    finally:
        runner.close()
    return running.row.usage[0]


@pytest.mark.parametrize(("megabytes", "is_copied"), [(6, True), (9, False)])
def test_a_process_has_its_own_copy_of_small_code_which_is_not_in_its_peak(
    tmp_path, megabytes, is_copied
):
    source = f'asm(".text; .fill {megabytes * MB}, 1, 0x90"); int one(void) {{ return 1; }}'
    library = compile_library(tmp_path / "libwide.so", source)
    spec = WorkloadSpec("assert one() == 1", f"import ctypes; one = ctypes.CDLL('{library}').one")
    with (
        contextlib.closing(Runner([Side("a", PYTHON)], Job(spec))) as runner,
        runner.started([0]) as running,
    ):
        running.take_turns([0], 0.001)
        running.read_usage([0])
        maps = Path(f"/proc/{running.processes[0].worker.pid}/smaps").read_text()
    (own,) = re.findall(r"r-xp .*libwide.so\n(?:.*\n)*?Anonymous: +(\d+) kB", maps)
    assert 1024 * int(own) == pytest.approx(megabytes * MB * is_copied, abs=20_000)
    bare = usage_of(WorkloadSpec("len('')", "import ctypes"))
    assert running.row.usage[0].peak == pytest.approx(bare.peak, abs=2 * MB)


def test_start_up_leaves_out_compiling_and_the_statement(tmp_path, monkeypatch, simulated_clock):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "slow.py").write_text("import time\ntime.sleep(100)\n")
    setup = (
        "import builtins, time; real = compile\n"
        "builtins.compile = lambda *given, **more: time.sleep(1000) or real(*given, **more)\n"
        "import slow"
    )
    assert usage_of(WorkloadSpec("time.sleep(50)", setup)).start_seconds == pytest.approx(100, 0.05)


def test_a_commands_peak_is_that_of_its_processes_together():
    hold = "python -c 'import time; held = b\"x\" * 60_000_000; time.sleep(0.7)'"
    used = usage_of(WorkloadSpec.of_command(f"{hold} & {hold}; wait"))
    assert 120 * MB < used.peak < 170 * MB
    found = summary((used, used))
    assert (found.memory.a_growth, found.startup) == (None, Startup())
