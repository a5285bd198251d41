"""Which timings of an unfinished run the next one keeps, with real environments and workers."""

import sys
from pathlib import Path

import pytest

from tests.wheels import build_wheel
from wheelgap.environments import conda, creating
from wheelgap.index.pythons import OWN_PYTHON
from wheelgap.pipeline.journal import Journal

MATRIX = """
builds: [{route: pip, mxnet: [0.0.1, 0.0.2]}]
compare: [{baseline: pip-0.0.1, candidates: pip-0.0.2, workloads: work.py}]
"""
WORK = "import mxnet\n__import__('beside')\ndef turn(_): pass\n"


def publish(name, version, source="", **options):
    files = {f"{name}/__init__.py": source}
    build_wheel(Path("links"), files, name=name, version=version, tag="py3-none-any", **options)


@pytest.fixture
def run(wheelgap, tmp_path, monkeypatch):
    """Gives what a run says on stderr. Each run is left as if it had been interrupted."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "links"))
    monkeypatch.setattr(creating, "PYTHONS", (OWN_PYTHON,))
    monkeypatch.setattr(conda, "python", lambda _: Path(sys.executable))
    monkeypatch.setattr(Journal, "close", lambda _: None)
    publish("low", "1")
    for version in "0.0.1", "0.0.2":
        publish("mxnet", version, metadata=["Requires-Dist: low"])
    Path("matrix.yaml").write_text(MATRIX)
    Path("beside.py").touch()

    def once():
        code, _, err = wheelgap("run", "--budget=0.1", "--threads=1")
        assert code == 0, err
        return err

    return once


def test_a_timing_is_kept_only_while_all_that_it_used_is_unchanged(run):
    Path("work.py").write_text(f"READS = ['data']\n{WORK}")
    Path("data").mkdir()
    run()
    assert "Kept from the unfinished run" in run()
    for change in (
        lambda: Path("data/new.bin").write_text("more"),
        lambda: Path("beside.py").write_text("SIZE = 2"),
        lambda: publish("low", "1", "REBUILT = True"),
    ):
        change()
        said = run()
        assert "has changed" in said
        assert "Kept" not in said


def test_a_script_that_does_not_list_what_it_reads_is_measured_again(run):
    Path("work.py").write_text(WORK)
    run()
    said = run()
    assert "are not known" in said
    assert "Kept" not in said
