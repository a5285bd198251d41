"""`wheelgap merge`, on the stored run of format 1 cut into the jobs that would have made it."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from wheelgap.builders.model import Failure
from wheelgap.errors import BadInput
from wheelgap.gate.model import Finding, Result
from wheelgap.matrix import Cell
from wheelgap.pipeline import merging, store
from wheelgap.report import summary

RELINKED = "relink-1.9.1-cv4.10.0-turbo3.1.2"


@pytest.fixture(scope="module")
def whole():
    return store.load(Path(__file__).parent / "stored/format-1" / store.RECORD)


@pytest.fixture
def jobs(whole):
    def job(candidate):
        own = tuple(each for each in whole.comparisons if each.b == candidate)
        cells = [cell for cell in whole.cells if cell in {candidate, *(each.a for each in own)}]
        return replace(
            whole,
            cells={cell: whole.cells[cell] for cell in cells},
            built=tuple(cell for cell in whole.built if cell in cells),
            wheels=tuple(each for each in whole.wheels if each.cell in cells),
            fingerprints={cell: whole.fingerprints[cell] for cell in cells},
            differences=tuple(each for each in whole.differences if each.b == candidate),
            gate=whole.gate.only(cells),
            comparisons=own,
            gaps=tuple(each for each in whole.gaps if each.b == candidate),
            candidate=candidate,
            selection=tuple(whole.cells),
        )

    return {cell: job(cell) for cell in whole.cells}


def later(run, **changes):
    return replace(run, id="20990101-000000", started="2099-01-01T00:00:00+00:00", **changes)


def test_the_jobs_runs_add_up_to_the_whole(wheelgap, whole, jobs, tmp_path):
    for cell, run in jobs.items():
        (folder := tmp_path / "my parts" / f"part-{cell}" / run.id).mkdir(parents=True)
        (folder / store.RECORD).write_text(store.document(run))
    code, out, _ = wheelgap("merge", tmp_path / "my parts", "--out", tmp_path / "out", "--json")
    merged = store.load(store.find(tmp_path / "out", json.loads(out)["id"]))
    assert (code, merged.notes, len(merged.merged_from)) == (0, (), 3)
    for name in ("cells", "built", "wheels", "failed", "fingerprints", "differences", "gate"):
        assert getattr(merged, name) == getattr(whole, name), name
    for name in ("comparisons", "gaps"):
        assert sorted(getattr(merged, name), key=repr) == sorted(getattr(whole, name), key=repr)
    assert merging.merge([*jobs.values(), merged]).merged_from == merged.merged_from


@pytest.mark.parametrize("lost", [RELINKED, "pip-1.7.0.post2"])
def test_a_job_that_left_no_run_fails_the_whole(jobs, lost):
    merged = merging.merge([run for cell, run in jobs.items() if cell != lost])
    assert ([each.cell for each in merged.failed], merged.exit_code) == ([lost], 3)
    assert f"{lost}   gave no wheel" in summary.for_terminal(merged)
    assert "is not among those merged" in summary.as_markdown(merged)
    assert merging.merge([merged]).exit_code == 3
    assert merging.merge([merged, later(jobs[lost])]).exit_code == 0


def test_one_jobs_failed_gate_fails_the_whole_until_that_job_is_run_again(jobs):
    passing = jobs[RELINKED]
    error = Finding(RELINKED, "exec-stack", "error", "It is bad.", "Mend it.")
    jobs[RELINKED] = replace(passing, gate=Result.of([error], [], passing.gate.checked))
    assert merging.merge(list(jobs.values())).exit_code == 1
    again = merging.merge([later(passing), *jobs.values()])
    assert again.exit_code == 0
    assert f"Run {passing.id} is left out" in again.notes[0]
    assert len(again.comparisons) == sum(len(run.comparisons) for run in jobs.values())


def test_a_job_run_again_with_other_cells_replaces_its_first_attempt(jobs):
    job = jobs[RELINKED]
    on_gpu = job.cells | {"gpu": replace(job.cells[RELINKED], cuda="11.7")}
    first = replace(job, cells=on_gpu, failed=(Failure("gpu", "It did not build."),))
    merged = merging.merge([*(jobs | {RELINKED: first}).values(), later(job)])
    assert (merged.failed, merged.exit_code) == ((), 0)


def test_jobs_that_had_different_wheels_for_a_cell_are_called_out(jobs):
    wheels = tuple(replace(each, sha256="0" * 64) for each in jobs[RELINKED].wheels)
    merged = merging.merge([*jobs.values(), later(jobs[RELINKED], wheels=wheels)])
    assert any("2 different wheels for pip-1.9.1" in note for note in merged.notes)
    assert jobs["pip-1.9.1"].wheels[0] in merged.wheels


def test_jobs_that_read_different_matrices_are_called_out(jobs):
    merged = merging.merge([replace(run, matrix=f"# {cell}") for cell, run in jobs.items()])
    assert ["different matrices" in note for note in merged.notes] == [True]


@pytest.mark.parametrize(
    ("name", "message"),
    [("absent", "is no file, folder or id"), ("empty", "holds no run.json"), ("cut", "damaged")],
)
def test_what_holds_no_run_is_refused_and_nothing_is_stored(wheelgap, tmp_path, name, message):
    (tmp_path / "empty").mkdir()
    (tmp_path / "cut").write_text('{"format": 1, "id": "2')
    code, _, err = wheelgap("merge", tmp_path / name, "--out", tmp_path / "out")
    assert (code, message in err, (tmp_path / "out").exists()) == (2, True, False)


def test_runs_of_two_projects_are_not_merged(whole):
    other = replace(whole, cells={"pip-1.9.1": Cell("pip", "1.9.1", project="demo")})
    with pytest.raises(BadInput, match="of demo and mxnet"):
        merging.merge([whole, other])
