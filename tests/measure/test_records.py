"""The records that stand for what a user types, and for a plug-in's device."""

import json
import pickle
import sys
from dataclasses import asdict, replace
from pathlib import Path

import pytest

from tests.report import runs
from tests.timing import compare
from wheelgap.errors import BadInput
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import catalog, data
from wheelgap.measure.model import Job, Side, Skipped
from wheelgap.pipeline import migrations
from wheelgap.pipeline.cluster import remote
from wheelgap.system import devices, records
from wheelgap.system.devices import Accelerator, Clocks, Device, NoDevice

DRIVER = """
import contextlib
capturing = contextlib.nullcontext
def synchronise(): pass
def in_use(): return ["first"]
"""


@pytest.mark.parametrize("setup", ["", "a = 1", "a = 1\nb = 2", "'quoted'"])
def test_a_workload_is_one_string_in_json_and_comes_back_whole(setup):
    job = Job(WorkloadSpec("f(a)", setup))
    stored = json.loads(records.document(job=job))["job"]
    assert stored["workload"] == job.workload.name
    for again in records.convert(stored, Job), pickle.loads(pickle.dumps(job)):
        assert (again.workload.text, again.workload.setup) == ("f(a)", setup)


def test_a_workload_in_a_record_is_a_string_as_the_api_promises():
    names = [records.convert({"workload": name}, Job).workload for name in ("gemm:1x2x3", "decode")]
    assert json.dumps(sorted(names)) == '["decode", "gemm:1x2x3"]'
    assert names[0].startswith("gemm")
    assert json.dumps(asdict(Job(names[1]))).startswith('{"workload": "decode"')


def test_a_workload_comes_back_from_a_worker_under_its_path_here():
    there = Skipped("a", WorkloadSpec("/there/work.py"), "/there/work.py crashed.")
    here = remote.relocated(there, {"/there": "/here"})
    assert (here.workload, here.workload.text) == ("/here/work.py", "/here/work.py")


def test_a_stored_workload_that_is_no_string_is_refused():
    with pytest.raises(ValueError, match="workload"):
        records.convert({"workload": {"text": "f(a)"}}, Job)


def test_a_setup_goes_to_the_statements_alone():
    found = catalog.read(["gemm:1x2x3", "f(a)"], "a = 1")
    assert [(each.family, each.setup) for each in found] == [("gemm", ""), ("f(a)", "a = 1")]


def test_an_earlier_run_gets_its_cells_from_its_labels():
    old = Skipped("pip-1.9.1@env.HOST=a@b", WorkloadSpec("decode"), "It crashed.")
    run = migrations.upgrade(replace(runs.real(), skipped=(old,)))
    assert run.skipped[0].cell == "pip-1.9.1"
    assert {each.a_observed.side.cell for each in run.comparisons} <= run.cells.keys()


def test_any_device_that_a_record_describes_is_timed(tmp_path, monkeypatch, simulated_clock):
    (tmp_path / "driver.py").write_text(DRIVER)
    hot = Clocks(3, "Board", "1.0", 900, 1000, None, None, None, ("heat",))
    npu = Device(
        "npu",
        "NPU",
        find=lambda: (Accelerator("Board", "1.0"),),
        variables={"NPU_MODE": "on"},
        script=tmp_path / "driver.py",
        clocks=lambda ids: (hot,) if ids == ["first"] else (),
    )
    monkeypatch.setattr(devices, "known", lambda: {"cpu": devices.CPU, "npu": npu})
    monkeypatch.setattr("wheelgap.measure.runner.LOAD_SECONDS", 0.02)
    setup = "import os, time; assert (context.device, os.environ['NPU_MODE']) == ('npu', 'on')"
    side = Side("a", Path(sys.executable))

    found = compare(side, side, Job(WorkloadSpec("time.sleep(0.001)", setup), "npu"), budget=0.01)

    assert (found.machine.gpus, found.a_observed.gpus) == (("Board, 1.0",), (hot,))
    assert "NPU 3 was slowed by heat while a ran." in found.notes
    with pytest.raises(BadInput, match=r"There is no device 'gpu'\. Give 'cpu' or 'npu'"):
        devices.named("gpu")


def test_the_lack_of_a_device_reads_the_same_from_another_process():
    error = pickle.loads(pickle.dumps(NoDevice("There is none.")))
    assert str(error) == "There is none. Use a machine that has one, or --device cpu."


def test_with_no_kind_of_data_a_script_gets_none_and_data_is_refused(tmp_path, monkeypatch):
    (script := tmp_path / "work.py").write_text("def turn(context): context.images")
    job = Job(WorkloadSpec(str(script)))
    assert catalog.find(job.workload).data == "images"
    monkeypatch.setattr(data, "kinds", tuple)
    assert catalog.find(job.workload).data is None
    with pytest.raises(BadInput, match="No plug-in prepares data"):
        catalog.check_data(tmp_path, [job])
