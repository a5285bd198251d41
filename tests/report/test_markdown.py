import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.large_report import enlarged
from tests.report import markup, runs
from tests.report.markup import text
from wheelgap.builders.model import Failure
from wheelgap.report import markdown, summary
from wheelgap.report.document import Fold, Group, Paragraph, Table, Verbatim
from wheelgap.report.markdown import Section, escaped

PIECES = [*"\\`*_[]()<>|&~#$@!-+=:. \n1aé", "```", "---", "1. ", "<b>", "&amp;", "    "]
MARKUP = st.lists(st.sampled_from(PIECES), min_size=1).map("".join).filter(str.strip)


@given(MARKUP)
def test_any_text_reads_back_as_itself(typed):
    for block, tags, times in (
        (Paragraph(typed), {"p"}, 1),
        (Verbatim(typed), {"pre", "code"}, 1),
        (Table([typed], [[typed]]), {"table", "thead", "tbody", "tr", "th", "td"}, 2),
        (Group(typed, [Paragraph(typed)]), {"p", "strong", "ul", "li"}, 2),
        (Fold(typed, [Paragraph(typed)]), {"details", "summary", "ul", "li"}, 2),
    ):
        shown = markup.markdown(markdown.render([Section("", [block])], 10**6))
        assert {each.tag for each in shown.iter()} - {"document"} == tags
        assert text(shown) == " ".join(typed.split() * times)


def test_nobody_is_notified_and_nothing_is_linked():
    source = escaped("@team (@org/x) #12 :tada: https://a.invalid www.a.invalid")
    shown = "".join(markup.markdown(source).itertext())
    assert not re.search(r"@\w|#\d|:\w+:", shown)
    assert not re.search(r"(?<!\\)://|www\.", source)
    assert "&#8203;" not in escaped("pip-1.9.1@threads=2 cv::imdecode a::b::c 10:09:17")


@given(st.lists(st.lists(st.integers(1, 900), max_size=9), max_size=4), st.integers(1000, 5000))
def test_sections_fit_and_what_is_left_out_is_counted(sizes, limit):
    sections = [Section("## Title", [Verbatim("é" * size) for size in each]) for each in sizes]
    source = markdown.render(sections, limit)
    left_out = sum(map(int, re.findall(r"(\d+) more left out", source)))
    assert len(source.encode()) <= limit
    assert len(markup.markdown(source).findall("pre")) + left_out == sum(map(len, sizes))


@pytest.mark.parametrize(
    ("render", "limit"), [(summary.as_comment, 65_536), (summary.as_markdown, 2**20)]
)
def test_a_huge_run_fits_githubs_limits_and_keeps_what_matters(render, limit):
    run = enlarged(runs.real(), 400)
    loss = runs.remeasured(run.gaps[-2], 0.5, "slower")
    log = Failure("relink-x", "It broke:\n" + "é\n" * 200_000 + "Log: /a.log")
    source = render(replace(runs.with_gaps(run, [*run.gaps[:-2], loss]), failed=(log,)))
    assert len(source.encode()) < limit
    shown = markup.markdown(source)
    assert "What stops the release relink-x · no wheel" in text(shown)
    assert "B takes 2.00× as long" in text(shown)
    for said in ("Incomplete: 1 cell gave no wheel", "Log: /a.log", "more left out", run.command):
        assert said in text(shown)


def test_a_comment_gives_the_answer_without_the_evidence():
    shown = markup.markdown(summary.as_comment(runs.troubled()))
    assert "1 of 3 built wheels fails the gate" in text(shown.find("p"))
    for said in ("It decodes without SIMD.", "is input-bound", "no usable GPU", "sent no result"):
        assert said in text(shown)
    for label in ("remedy", "remedy for A"):
        assert f"{label}: Build against" in text(shown)
    assert "confirmed" in map(text, shown.iter("strong"))
    assert "likely" not in map(text, shown.iter("strong"))
    assert "evidence for" not in text(shown)
    assert "evidence for" in summary.as_markdown(runs.troubled())
