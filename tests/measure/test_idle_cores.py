import threading
import time

import pytest

from wheelgap.measure.idle_cores import Disturbance, cycles_at_once
from wheelgap.measure.model import Turn


def cycle(*seconds):
    return {variant: Turn(each, 1) for variant, each in enumerate(seconds)}


def test_each_core_gives_every_variant_a_turn_and_no_process_takes_two_at_once():
    processes = {0: "a", 1: "a", 2: "a", 3: "b", 4: "c"}
    working = {name: threading.Lock() for name in "abc"}

    def turn(variant, core):
        assert working[processes[variant]].acquire(blocking=False)
        time.sleep(0.001)
        working[processes[variant]].release()
        return Turn(core, variant + 1)

    assert cycles_at_once(processes, [5, 6, 7], turn) == [
        {variant: Turn(core, variant + 1) for variant in processes} for core in (5, 6, 7)
    ]


def test_the_cores_work_at_the_same_time():
    both = threading.Barrier(2, timeout=30)
    found = cycles_at_once({0: "a", 1: "b"}, [0, 1], lambda *_: Turn(1 + both.wait(), 1))
    assert [len(each) for each in found] == [2, 2]


def test_a_variant_that_fails_is_left_out_and_an_error_is_raised():
    found = cycles_at_once({0: "a", 1: "a"}, [0, 1], lambda at, _: Turn(1, 1) if at else None)
    assert found == [{1: Turn(1, 1)}] * 2
    with pytest.raises(ZeroDivisionError):
        cycles_at_once({0: "a", 1: "a"}, [0, 1], lambda at, _: Turn(1 / at, 1))


def test_variants_that_slow_each_other_down_work_alone_from_then_on():
    seen = Disturbance()
    seen.add(cycle(1, 2, 4), [cycle(1.02, 2.02, 3.9)] * 2)
    assert not seen.is_too_large
    for _ in range(2):
        seen.add(cycle(1, 2, 4), [cycle(1.3, 2.6, 5.2)] * 2)
    assert seen.is_too_large
    for _ in range(9):
        seen.add(cycle(1, 2, 4), [cycle(1, 2, 4)] * 2)
    assert seen.is_too_large


def test_one_variant_that_suffers_alone_is_noticed_once_it_repeats():
    seen, found = Disturbance(), []
    for _ in range(3):
        seen.add(cycle(1, 1, 1, 1), [cycle(1, 1, 1, 1.2)] * 2)
        found.append(seen.is_too_large)
    assert found == [False, False, True]
