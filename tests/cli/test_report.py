"""`wheelgap report` on what `bench` and `explain` store, as it arrives with a bug report."""

import json
import os
import subprocess
import sys

import pytest

from tests.report import markup, runs
from wheelgap.system import records

ANSWER = "B is 1.71× as fast [1.59, 1.83]"


def test_an_explanation_is_rendered_in_each_form(wheelgap, tmp_path):
    document = records.document(gaps=[runs.gap_of()], skipped=[], command="wheelgap explain a b")
    (tmp_path / "explain.json").write_text(document)
    forms = {(): markup.html, ("--html",): markup.html}
    forms |= dict.fromkeys([("--markdown",), ("--comment",)], markup.markdown)
    for form, parse in forms.items():
        code, out, _ = wheelgap("report", tmp_path, *form)
        shown = markup.text(parse(out))
        assert code == 0
        assert all(said in shown for said in (ANSWER, "Build against OpenCV", "explain a b"))
        assert "passes the gate" not in shown
    assert (
        json.loads(document).items()
        <= json.loads(wheelgap("report", tmp_path, "--json")[1]).items()
    )
    assert wheelgap("report", tmp_path, "--junit")[0] == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_timings_open_however_they_were_saved(wheelgap, tmp_path, encoding):
    document = records.document(comparisons=[runs.gap_of().comparison], skipped=[])
    (path := tmp_path / "bench (1).txt").write_text(document, encoding, newline="\r\n")
    assert ANSWER in wheelgap("report", path)[1]
    assert "No cause was looked for" in wheelgap("report", path, "--comment")[1]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"builds": [], "comparisons": []}, "is from `cublas`"),
        ({"passed": False, "comparisons": []}, "is damaged"),
        ({"comparisons": [{}], "skipped": []}, "is damaged"),
    ],
)
def test_other_documents_are_refused(wheelgap, tmp_path, fields, message):
    (path := tmp_path / "other.json").write_text(records.document(**fields))
    code, _, err = wheelgap("report", path)
    assert (code, message in err) == (2, True)


def test_no_room_for_the_output_is_not_blamed_on_the_cache():
    command = [sys.executable, "-m", "wheelgap", "report", runs.STORED]
    with open("/dev/full", "w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (3, 1)
    assert "Make room where the output goes" in done.stderr


def test_a_report_for_a_file_is_utf8_in_any_locale():
    command = [sys.executable, "-m", "wheelgap", "report", runs.STORED, "--comment"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "1.71× as fast" in printed.decode()
