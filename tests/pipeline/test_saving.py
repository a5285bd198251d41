"""Whatever happens while a run is being stored, it is either there whole or not listed."""

import errno
import multiprocessing
import os
import signal
from itertools import count
from pathlib import Path

import pytest

from tests.report import runs
from wheelgap.pipeline import store
from wheelgap.report import page, summary


@pytest.fixture
def run():
    return runs.with_gaps(runs.real(), [])


def test_a_run_is_stored_with_the_reports_that_report_makes_of_it(wheelgap, run, tmp_path):
    store.save(tmp_path, run)
    html, markdown = store.reports(tmp_path, run.id)
    assert sorted(os.listdir(tmp_path / run.id)) == ["report.html", "report.md", "run.json"]
    assert wheelgap("report", "--out", tmp_path, "--html")[1] == html.read_text()
    assert wheelgap("report", "--out", tmp_path, "--markdown")[1] == markdown.read_text()


@pytest.mark.parametrize(
    ("module", "error", "lost", "kept"),
    [
        (page, ZeroDivisionError(), "report.html", "report.md"),
        (summary, OSError(errno.ENOSPC, "No space left"), "report.md", "report.html"),
    ],
)
def test_a_report_that_fails_costs_only_itself(
    run, tmp_path, monkeypatch, capfd, module, error, lost, kept
):
    def fail(run):
        raise error

    monkeypatch.setattr(module, "render" if module is page else "as_markdown", fail)
    store.save(tmp_path, run)
    assert store.load(store.find(tmp_path, None)) == run
    assert [path.name for path in store.reports(tmp_path, run.id)] == [kept]
    assert f"stored, but without {lost}" in capfd.readouterr().err


def test_an_interrupt_while_rendering_keeps_the_run(run, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "render", lambda run: signal.raise_signal(signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        store.save(tmp_path, run)
    signal.signal(signal.SIGINT, previous)
    assert store.load(store.find(tmp_path, None)) == run


def save_until_killed(out, run, writes):
    """Die in the middle of writing a file, after `writes` whole ones."""
    write_text, done = Path.write_text, count()

    def write(path, text, **options):
        if next(done) == writes:
            write_text(path, text[: len(text) // 2], **options)
            os.kill(os.getpid(), signal.SIGKILL)
        write_text(path, text, **options)

    Path.write_text = write
    store.save(out, run)


@pytest.mark.parametrize("writes", range(3))
def test_a_kill_leaves_no_part_of_a_run_listed(run, tmp_path, writes):
    fork = multiprocessing.get_context("fork")
    child = fork.Process(target=save_until_killed, args=(tmp_path, run, writes))
    child.start()
    child.join()
    assert (child.exitcode, store.ids(tmp_path)) == (-signal.SIGKILL, [])
    assert not (tmp_path / run.id / store.HTML).exists()
