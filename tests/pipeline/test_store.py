"""Stored runs. stored/format-1 is a real run, with its paths shortened."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from wheelgap.builders.model import Failure
from wheelgap.gate.model import Finding, Result
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure.model import Skipped
from wheelgap.pipeline import store
from wheelgap.pipeline.journal import Journal
from wheelgap.report import summary

STORED = Path(__file__).parent / "stored" / "format-1"
RELINKED = "relink-1.9.1-cv4.10.0-turbo3.1.2"


@pytest.fixture(scope="module")
def run():
    return store.load(STORED / store.RECORD)


def kept(stored, read):
    """Whether everything stored is still there. Later releases may add fields."""
    if isinstance(stored, dict):
        return all(name in read and kept(value, read[name]) for name, value in stored.items())
    if isinstance(stored, list):
        return len(stored) == len(read) and all(map(kept, stored, read))
    return stored == read


def test_a_format_1_run_opens_whole(wheelgap):
    code, out, _ = wheelgap("report", STORED, "--json")
    assert code == 0
    assert kept(json.loads((STORED / store.RECORD).read_bytes()), json.loads(out))


def test_the_short_answer_leads_with_the_gaps(wheelgap):
    out = wheelgap("report", STORED)[1]
    assert out.startswith("resnet50-input, 1 decode thread   B is 1.71× as fast")
    assert "TurboJPEG path" in out
    assert "would not pass; errors: missing-library" in out


def test_the_newest_run_is_the_default_and_a_wrong_id_gets_a_suggestion(wheelgap, run, tmp_path):
    for name in ("20300101-000000", "20300102-000000"):
        store.save(tmp_path, replace(run, id=name, comparisons=(), gaps=()))
    assert json.loads(wheelgap("report", "--json", "--out", tmp_path)[1])["id"] == "20300102-000000"
    code, _, err = wheelgap("report", "20300101", "--out", tmp_path)
    assert (code, "Did you mean '20300101-000000'?" in err) == (2, True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"format": 1, "id": "cut sho', "is not a stored run, or is damaged"),
        (b"[]", "is not a stored run, or is damaged"),
        (b"\xff\x00\xfe", "is not a stored run, or is damaged"),
        (b'{"format": 2}', "Upgrade wheelgap"),
    ],
)
def test_what_is_no_run_is_refused(wheelgap, tmp_path, content, message):
    (tmp_path / "run.json").write_bytes(content)
    code, _, err = wheelgap("report", tmp_path)
    assert (code, message in err) == (2, True)


def test_only_built_wheels_and_failures_set_the_exit_code(run):
    error = Finding(RELINKED, "exec-stack", "error", "It is bad.", "Mend it.")
    failing = Result.of([error], [], run.gate.checked)
    failed = (Failure("relink-x", "It broke."),)
    assert not run.gate.passed and run.exit_code == 0
    assert replace(run, failed=failed).exit_code == 3
    assert replace(run, skipped=(Skipped("a", WorkloadSpec("decode"), "Capped."),)).exit_code == 0
    assert (
        replace(
            run, skipped=(Skipped("a", WorkloadSpec("decode"), "Crashed.", failed=True),)
        ).exit_code
        == 3
    )
    assert replace(run, gate=failing, failed=failed).exit_code == 1
    assert "It is bad." in summary.for_terminal(replace(run, gate=failing))


def test_markup_in_a_log_stays_text(run):
    failed = (Failure("<b>|", "```\n# heading \x1b[2J"),)
    page = summary.as_markdown(replace(run, failed=failed))
    assert "\\<b\\>\\|** · **gave no wheel" in page
    assert "````text\n```\n# heading \\x1b[2J\n````" in page


def test_an_unfinished_runs_results_are_taken_up_once(run, tmp_path):
    first = run.gaps[0]
    Journal(tmp_path).keep(first, "inputs")
    resumed = Journal(tmp_path)
    assert resumed.kept("inputs") == first
    assert resumed.kept("other inputs") is None
    resumed.close()
    assert Journal(tmp_path).kept("inputs") is None


def test_a_damaged_journal_entry_is_measured_again(run, tmp_path):
    Journal(tmp_path).keep(run.gaps[0], "inputs")
    (entry,) = tmp_path.rglob("*.json")
    shutil.copy(__file__, entry)
    assert Journal(tmp_path).kept("inputs") is None
