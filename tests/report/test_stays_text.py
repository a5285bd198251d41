"""Markup from wheels, paths and logs stays text in every form, and credentials reach none."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from tests.report import markup, runs
from tests.report.markup import text
from tests.report.runs import BASELINE, INDEXES, MARKUP, SECRET
from tests.wheels import build_wheel
from wheelgap import introspect
from wheelgap.builders.model import Failure
from wheelgap.pipeline import store
from wheelgap.report import page, summary
from wheelgap.report.run_record import Difference
from wheelgap.system.text import printable

SCRIPT = "<script>alert(1)</script><img src=x onerror=alert(1)></pre>\"'>]]>&amp;<!-- {{ 7*7 }}"
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\u202e]")
MARKDOWN_TAGS = {"document", "h1", "h2", "h3", "h4", "p", "strong", "em", "ul", "li", "hr"}
MARKDOWN_TAGS |= {"table", "thead", "tbody", "tr", "th", "td", "pre", "code", "details", "summary"}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """A stored run with markup and an index's credentials in every string that can hold any."""
    folder = tmp_path_factory.mktemp("out")
    runs.written(runs.planted(f" {INDEXES} {MARKUP}"), folder / "<b>run")
    return folder


@pytest.fixture
def shown(wheelgap, out):
    def show(*arguments):
        code, printed, _ = wheelgap(*arguments, "--out", out)
        assert code == 0
        assert not CONTROLS.search(printed)
        assert SECRET not in printed
        return printed

    return show


@pytest.mark.parametrize("command", ["report", "history"])
def test_in_a_page(shown, command):
    document = markup.html(shown(command, "--html"))
    assert not {each.tag for each in document.iter()} & {"script", "img"}
    assert not [name for each in document.iter() for name in each.attrib if name.startswith("on")]
    assert SCRIPT in text(document)
    assert "https://****@index.invalid/simple" in text(document)


@pytest.mark.parametrize("form", ["--markdown", "--comment"])
def test_in_markdown(shown, form):
    document = markup.markdown(shown("report", form))
    assert {each.tag for each in document.iter()} <= MARKDOWN_TAGS
    assert not {"bold", "code", "h"} & {text(each) for each in document.iter()}
    tables = list(document.iter("table"))
    assert [len({len(row) for row in each.iter("tr")}) for each in tables] == [1] * len(tables)
    assert printable(" ".join(MARKUP.split())) in text(tables[0])


def test_in_junit(shown):
    suites = ElementTree.fromstring(shown("report", "--junit"))
    assert (suites.get("failures"), suites.get("errors")) == ("1", "2")
    assert all(SCRIPT in each.text for each in suites.iter("error"))
    assert not list(suites.iter("script"))


@pytest.mark.parametrize("arguments", [["report"], ["history", "relink-*"]])
def test_in_the_terminal(shown, arguments):
    assert "\\x1b[2J\\u202e\\udc80" in shown(*arguments)


@pytest.mark.parametrize("command", ["report", "history"])
def test_in_json(shown, command):
    assert "https://****@index.invalid/simple" in shown(command, "--json")


def test_no_stored_file_holds_credentials_even_where_a_log_is_cut(tmp_path):
    address = f"https://me:{SECRET * 3}@index.invalid/simple"
    logs = ["." * at + address + "." * 5000 for at in (380, 1980)]
    failed = tuple(Failure(f"pip-{at}", log) for at, log in enumerate(logs))
    run = replace(runs.with_gaps(runs.real(), []), failed=failed, command=f"wheelgap {INDEXES}")
    store.save(tmp_path, run)
    files = [path.read_text() for path in (tmp_path / run.id).iterdir()]
    assert len(files) == 3
    assert all("****@index.invalid" in each and SECRET not in each for each in files)


def test_a_real_wheels_metadata_and_path(wheelgap, tmp_path):
    member = "demo/<img src=x onerror=alert(1)>\x1b[2J.so"
    metadata = [f"Requires-Dist: other @ {INDEXES.split()[0]}", f"Requires-Python: {SCRIPT}"]
    wheel = build_wheel(tmp_path / "<i>&é", {member: b"\x7fELF cut short"}, metadata=metadata)

    junit = tmp_path / "gate.xml"
    printed = [wheelgap(*each, wheel)[1] for each in (["inspect"], ["check", "--junit", junit])]
    for each in (*printed, "".join(ElementTree.parse(junit).getroot().itertext())):
        assert "<img src=x onerror=alert(1)>\\x1b[2J.so" in each
        assert SECRET not in each

    run, inside = runs.with_gaps(runs.real(), []), introspect.fingerprint(wheel)
    changes = introspect.diff(run.fingerprints[BASELINE], inside)
    run = replace(
        run,
        fingerprints=run.fingerprints | {str(wheel): inside},
        differences=(Difference(BASELINE, str(wheel), changes),),
    )
    for document in (markup.html(page.render(run)), markup.markdown(summary.as_markdown(run))):
        assert SCRIPT in text(document) and "<i>&é" in text(document)
        assert SECRET not in text(document)
