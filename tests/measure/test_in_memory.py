"""Swaps that are made in a worker's memory, in processes of their own and in a shared one."""

import platform
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tests.toolchain import compile_library
from wheelgap.introspect.binaries.constants import Image
from wheelgap.introspect.binaries.elf import open_elf
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import catalog
from wheelgap.measure.model import Job, Side
from wheelgap.measure.runner import Runner
from wheelgap.measure.workers.overlay import Overlay, Rewrite, Toggle

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="writes x86-64 code")

SOURCE = """
static int doubles = 1;
void turn(const char *name, int on) { if (*name == 'd') doubles = on; }
int answer(void) { return 20 << doubles; }
"""
RETURN_5, CRASH = b"\x6a\x05\x58\xc3", b"\x0f\x0b"


@pytest.fixture
def hybrids(tmp_path, monkeypatch, simulated_clock):
    """Gives a runner whose turns take as many milliseconds as its library answers."""
    library = compile_library(tmp_path / "libone.so", SOURCE)
    before = library.read_bytes()
    with open_elf(library) as elf:
        offset = elf.offset_of(Image(elf).function("answer")[0])

    def make(*changes, is_idle, where=""):
        (script := tmp_path / "work.py").write_text(
            f"import ctypes, time\n{where}lib = ctypes.CDLL({str(library)!r})\n"
            "def turn(_): time.sleep(lib.answer() / 1000)\ndef sample(_): return lib.answer()"
        )
        workload = replace(catalog.find(WorkloadSpec(str(script))), idle_between_turns=is_idle)
        monkeypatch.setattr(catalog, "find", lambda name: workload)
        runner = Runner([side := Side("a", Path(sys.executable))], Job(WorkloadSpec(str(script))))
        overlays = {
            "rewritten": Overlay(rewrites=(Rewrite(library, offset, RETURN_5),)),
            "crashing": Overlay(rewrites=(Rewrite(library, offset, CRASH),)),
            "absent": Overlay(rewrites=(Rewrite(tmp_path / "libnone.so", offset, RETURN_5),)),
            "toggled": Overlay(toggles=(Toggle(library, "turn", "doubles"),)),
        }
        for name in changes:
            runner.add_hybrid(side, 0, overlays[name])
        return runner

    yield make
    assert library.read_bytes() == before


@pytest.mark.parametrize("where", ["", "def setup(_): global lib; "])
@pytest.mark.parametrize(("is_idle", "processes"), [(False, 3), (True, 1)])
def test_each_variant_is_timed_and_sampled_under_its_own_changes(
    hybrids, is_idle, processes, where
):
    runner = hybrids("rewritten", "toggled", is_idle=is_idle, where=where)
    assert len(runner.by_process(range(3))) == processes
    assert runner.round(0.2, sample=True) == pytest.approx([0.04, 0.005, 0.02], rel=0.01)
    assert [runner.samples[at][0].values[""].value for at in range(3)] == [40, 5, 20]


@pytest.mark.parametrize(("fault", "said"), [("crashing", "Illegal"), ("absent", "libnone.so")])
def test_a_change_that_fails_in_a_shared_process_costs_the_others_one_round(hybrids, fault, said):
    runner = hybrids(fault, "toggled", is_idle=True)
    assert (runner.round(0.1), runner.failures) == ([None] * 3, {})
    assert [bool(each) for each in runner.round(0.1)] == [True, False, True]
    assert list(runner.failures) == [1] and said in runner.failures[1].reason
