"""A change's diff in every form of a report."""

from dataclasses import replace

import pytest

from tests.report import markup, runs
from tests.report.markup import text
from tests.report.test_stays_text import SCRIPT
from wheelgap.causes.model import Change


@pytest.mark.parametrize(
    ("form", "read"), [("--html", markup.html), ("--markdown", markup.markdown)]
)
def test_source_text_stays_text(wheelgap, tmp_path, form, read):
    diff = f"--- A/a.py\n+++ B/a.py\n@@ -1,2 +1,2 @@\n def f():\n-    pass\n+    ``` {SCRIPT}"
    gap, change = runs.swapped(), Change("a.py", "<img>", "confirmed", 0.7, diff)
    gap = replace(gap, causes=(replace(gap.causes[0], changes=(change,)),))
    runs.written(runs.with_gaps(runs.real(), [gap]), tmp_path / "run")

    code, printed, _ = wheelgap("report", form, "--out", tmp_path)

    document = read(printed)
    assert code == 0 and not {each.tag for each in document.iter()} & {"script", "img"}
    assert any(f"``` {SCRIPT}" in text(each) for each in document.iter("pre"))
    assert "<img> in a.py" in text(document)
