import errno
import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from wheelgap.environments.creating import Environment
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure.model import Job, Side
from wheelgap.measure.runner import Runner
from wheelgap.measure.workers.mirror import Mirror
from wheelgap.measure.workers.overlay import Installation, Overlay, lay_out

VERSION = Path(sysconfig.get_path("stdlib")).name
WRITES = """import pathlib
NAME = {!r}
pathlib.Path(__file__).with_name("table.txt").write_text("made again")
"""


def listing(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_mirror_replaces_and_hides_files_and_leaves_the_originals_alone(tmp_path):
    own, other, work = (tmp_path / name for name in ("own", "other", "work"))
    for root in (own, other):
        for name in (
            "pkg/a.py",
            "pkg/sub/b.so",
            "pkg/c.so.1",
            "pkg/__pycache__/a.x.pyc",
            "rest/c.py",
        ):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(root.name)
    work.mkdir()
    before = listing(own), listing(other)

    mirror = Mirror(work, [own])
    mirror.put(own / "pkg", other / "pkg")
    mirror.put(own / "pkg/sub/b.so", None)
    mirror.put(own / "pkg/a.py", own / "pkg/a.py")
    mirror.put(own / "rest/new/d.py", other / "rest/c.py")
    mirror.put(other / "rest/c.py", None)  # outside the trees
    mirror.copy(own / "pkg")

    names = "pkg/a.py", "pkg/__pycache__/a.x.pyc", "rest/c.py", "rest/new/d.py"
    assert [mirror.of(own / name).read_text() for name in names] == ["own", "own", "own", "other"]
    assert not mirror.of(own / "pkg/sub/b.so").exists()
    assert mirror.of(own / "pkg/c.so.1").resolve() == other / "pkg/c.so.1"
    mirror.of(own / "pkg/a.py").write_text("changed")
    assert (listing(own), listing(other)) == before


def installed(prefix, symlinks):
    """An environment with the package `demo` and its console script, and its site-packages."""
    venv.create(prefix, symlinks=symlinks)
    site = prefix / "lib" / VERSION / "site-packages"
    (site / "demo").mkdir()
    (site / "demo/__init__.py").write_text(WRITES.format(prefix.name))
    (site / "demo/table.txt").write_text("shipped")
    subprocess.run([sys.executable, "-m", "compileall", "-q", site], check=True)
    (prefix / "bin/demo").write_text(f"#!{prefix}/bin/python\nimport demo; print(demo.NAME)\n")
    (prefix / "bin/demo").chmod(0o755)
    return site


@pytest.mark.parametrize(("folder", "symlinks"), [("work", True), ("a folder", False)])
def test_every_child_gets_the_swapped_files_and_writes_only_to_copies(tmp_path, folder, symlinks):
    own, other = (installed(tmp_path / name, symlinks) for name in ("own", "other"))
    prefix, before = tmp_path / "own", (listing(own), listing(other))
    python = prefix / "bin/python"
    overlay = Overlay(
        Installation(prefix, python, VERSION, path=(own,), sites=(own,)),
        places=((own / "demo", other / "demo"),),
        copied=(own / "demo",),
    )
    (tmp_path / folder).mkdir()

    laid = lay_out(overlay, Environment(python), tmp_path / folder)

    def output(*command):
        variables = laid.environment.variables()
        done = subprocess.run(command, env=variables, check=True, capture_output=True, text=True)
        return done.stdout.strip() or done.stderr

    child = "import subprocess, sys; subprocess.run([sys.executable, '-Ic', sys.argv[1]])"
    asks = "import demo; print(demo.NAME)"
    assert output(laid.environment.python, "-c", child, asks) == "other"
    assert (
        output("python", "-c", asks) == output("python3", "-c", asks) == output("demo") == "other"
    )
    file = output("python", "-c", "import demo; print(demo.__file__)")
    assert laid.original(file) == os.fspath(other / "demo/__init__.py")
    assert f"matches {file}" in output("python", "-vc", "import demo")  # its bytecode is valid
    assert (listing(own), listing(other)) == before


def test_a_hybrid_that_finds_no_room_fails_alone_and_leaves_no_file(tmp_path, monkeypatch):
    folders = []

    def fill(overlay, environment, folder):
        folders.append(folder)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr("wheelgap.measure.workers.overlay.lay_out", fill)
    (script := tmp_path / "work.py").write_text("def turn(_): pass")
    runner = Runner([side := Side("a", Path(sys.executable))], Job(WorkloadSpec(str(script))))
    runner.add_hybrid(side, 0, Overlay(imports=("json",)))
    assert [bool(each) for each in runner.round(0.01)] == [True, False]
    assert "could not be made" in runner.failures[1].reason and not folders[0].exists()
    runner.close()
