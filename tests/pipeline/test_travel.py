"""Files between caches. Dask is left out: a worker here is a thread that sees another cache."""

import os
import pickle
import threading
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from tests.pipeline.workers import Roster
from tests.wheels import build_wheel
from wheelgap import builders, cache
from wheelgap.builders.model import BuiltWheel
from wheelgap.errors import ToolFailed
from wheelgap.matrix import Cell, Implementation
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure.model import Job, Side, Skipped
from wheelgap.measure.session import Ask
from wheelgap.pipeline import cached_cells, preparing, worker_calls
from wheelgap.pipeline.cluster import file_transfer, serving
from wheelgap.pipeline.cluster.remote import Remote
from wheelgap.pipeline.executor import this_host
from wheelgap.pipeline.graph import Graph


@pytest.fixture
def worker(tmp_path, monkeypatch):
    seen, own = threading.local(), cache.root()
    monkeypatch.setattr(cache, "root", lambda: getattr(seen, "root", own))
    monkeypatch.setattr(file_transfer, "CHUNK_BYTES", 1000)

    class Line:
        shares_files, topic = False, ""

        def __init__(self):
            self.asked = Counter()

        def ask(self, address, function, *arguments):
            self.asked[function] += 1
            if function is serving.call:
                function, arguments = pickle.loads(arguments[0])
            seen.root = tmp_path / address
            try:
                return function(*arguments)
            finally:
                del seen.root

    def make(name):
        remote = Remote(line := Line(), name, serving.Greeting(name, this_host(), {}))
        remote.asked = line.asked
        return remote

    return make


@pytest.mark.parametrize("size", [0, 1, 1000, 2500])
def test_a_file_travels_once_and_again_when_it_changes(worker, tmp_path, size):
    remote, file = worker("w"), tmp_path / "é x.whl"
    file.write_bytes(content := os.urandom(size))
    there = remote.send(file)
    assert (there.name, there.read_bytes()) == (file.name, content)
    assert there.is_relative_to(tmp_path / "w")
    chunks = remote.asked[serving.take]
    assert (remote.send(file), remote.asked[serving.take]) == (there, chunks)
    assert remote.fetch(there).read_bytes() == content
    assert remote.fetch(remote.call(Path, there)) == file
    file.write_bytes(b"other")
    assert remote.send(file).read_bytes() == b"other"


def test_a_file_that_changes_on_the_way_is_not_kept(tmp_path):
    (file := tmp_path / "a.whl").write_bytes(b"first")
    parcel = file_transfer.wrap(file)
    with pytest.raises(ToolFailed, match="changed while it was being copied"):
        file_transfer.receive(parcel, lambda offset: b"other")
    assert file_transfer.find(parcel) is None


def test_a_script_takes_along_the_modules_that_it_imports_and_no_others(worker, tmp_path):
    sources = {
        "work.py": "import os, near\ndef turn(state):\n    from pack.deep import x",
        "near.py": "import far, work",
        "far.py": "",
        "pack/deep.py": "from . import inner\nfrom ..... import nothing",
        "pack/inner.py": "",
        "pack/unused.py": "",
        "unrelated.py": "",
    }
    for name, source in sources.items():
        (path := tmp_path / "project" / name).parent.mkdir(exist_ok=True)
        path.write_text(source)
    remote, script = worker("w"), tmp_path / "project/work.py"
    there = Path(worker_calls.send_workload(WorkloadSpec(str(script)), remote).text)
    arrived = {str(path.relative_to(there.parent)) for path in there.parent.rglob("*.py")}
    assert arrived == sources.keys() - {"unrelated.py", "pack/unused.py"}
    assert remote.call(str.format, "{} failed", there) == f"{script} failed"
    built_in = WorkloadSpec("gemm:32x650x2600")
    assert worker_calls.send_workload(built_in, remote) == built_in


@pytest.mark.parametrize(
    ("typed", "inner", "name"),
    [
        ("work.py", "", "work.py"),
        (".", "/a.py::time_it", "a.py::time_it"),
        (".", "/b.py::time_it", "b.py::time_it"),
        ("a.py", "::time_it", "a.py::time_it"),
    ],
)
def test_an_answer_comes_back_under_the_users_name(
    worker, tmp_path, monkeypatch, typed, inner, name
):
    (project := tmp_path / "project").mkdir()
    monkeypatch.chdir(project)
    for file in "a.py", "b.py":
        Path(file).write_text("def time_it(): pass")
    Path("work.py").write_text("def turn(state): pass")

    def skipping(asks, *_):
        return [[Skipped("b", WorkloadSpec(asks[0].job.workload + inner), "", failed=False)]], 0

    # By name, since a call is pickled.
    skipping.__module__, skipping.__qualname__ = worker_calls.__name__, "_measure"
    monkeypatch.setattr(worker_calls, "_measure", skipping)
    side, answers = Side("a", project / "a.py"), {}
    asks = [Ask(side, side, Job(WorkloadSpec(typed)), 1)]
    worker_calls.measure(worker("w"), asks, None, None, answers.__setitem__)
    assert [each.workload for each in answers[0]] == [name]


def keys(cell):
    return (cache.key(f"opencv-{cell.opencv}-{cell.libjpeg}"),)


def test_cells_spread_out_and_what_they_share_is_built_once(tmp_path, worker, monkeypatch):
    done, both = [], threading.Barrier(2, timeout=20)

    def build_shared(cell):
        def fill(folder):
            done.append((*keys(cell), cache.root().name))
            (folder / "linux-64").mkdir()
            (folder / "linux-64/opencv").write_text(str(cell.libjpeg))

        return cache.entry("packages", *keys(cell), fill)

    def build_cell(cell):
        def fill(folder):
            both.wait()
            done.append((cell.id, cache.root().name))
            files = {"opencv": build_shared(cell) / "linux-64/opencv"}
            build_wheel(folder, files, version=cell.mxnet, tag="py3-none-any")

        (path,) = cache.entry("wheels", cell.id, fill).glob("*.whl")
        return BuiltWheel(cell.id, path, cache.sha256(path), False)

    monkeypatch.setattr(builders, "shared", keys)
    monkeypatch.setattr(builders, "build_shared", build_shared)
    monkeypatch.setattr(builders, "build", build_cell)
    monkeypatch.setattr(builders, "check_available", lambda cells, here: None)
    monkeypatch.setattr(builders, "is_cached", lambda cell: bool(cache.find("wheels", cell.id)))
    monkeypatch.setattr(preparing.introspect, "fingerprint", cache.sha256)
    libjpeg = Implementation("turbo", "3.1.2")
    cells = [Cell("relink", mxnet, "4.10.0", libjpeg) for mxnet in ("1.8.0", "1.9.1")]

    for order in ("ab", "ba"):
        workers = list(map(worker, order))
        for ready in preparing.prepare_cells(cells, Graph(Roster(*workers))):
            assert ready.wheel.path.is_relative_to(cache.root())
            assert cache.sha256(ready.wheel.path) == ready.wheel.sha256 == ready.fingerprint
        assert sorted(done) == [(*keys(cells[0]), "a"), (cells[0].id, "a"), (cells[1].id, "b")]
    assert not any(each.asked[serving.take] + each.asked[file_transfer.read] for each in workers)

    # As on a cluster that starts its workers afresh for each run.
    again = preparing.prepare_cells(cells, Graph(Roster(worker("c"), worker("d"))))
    assert (len(done), [each.wheel.cached for each in again]) == (3, [True, True])
    for each in again:
        each.wheel.path.write_bytes(b"damaged")
    healed = preparing.prepare_cells(cells, Graph(Roster(worker("e"), worker("f"))))
    assert len(done) == 5
    assert all(cache.sha256(each.wheel.path) == each.wheel.sha256 for each in healed)
    assert cached_cells.arrived(cells[0])
    assert not cached_cells.arrived(replace(cells[0], opencv_cmake=("WITH_PNG=OFF",)))
    (theirs := tmp_path / "theirs.py").write_text("FLAGS = '-O2'")
    monkeypatch.setattr("wheelgap.registry.source_files", lambda: {"theirs": [theirs]})
    monkeypatch.setattr(cached_cells, "edition", cached_cells.edition.__wrapped__)  # as in each run
    cached_cells.note_arrival(cells[0], healed[0].wheel)
    assert cached_cells.arrived(cells[0])
    theirs.write_text("FLAGS = '-O3'")
    assert not cached_cells.arrived(cells[0])
