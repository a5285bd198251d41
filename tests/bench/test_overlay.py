import sys
from pathlib import Path

from wheelgap.bench.overlay import Overlay, lay_out
from wheelgap.host.environments import Environment


def listing(folder):
    return {path: path.is_file() and path.read_text() for path in folder.rglob("*")}


def test_a_mirror_replaces_and_hides_files_and_leaves_the_originals_alone(tmp_path):
    own, other, work = (tmp_path / name for name in ("own", "other", "work"))
    for root in (own, other):
        for name in ("pkg/a.py", "pkg/sub/b.so", "pkg/__pycache__/a.pyc", "rest/c.py"):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(root.name)
    work.mkdir()
    before = listing(own), listing(other)
    places = [
        (own / "pkg", other / "pkg"),
        (own / "pkg/sub/b.so", None),
        (own / "pkg/a.py", own / "pkg/a.py"),
        (own / "rest/new/d.py", other / "rest/c.py"),
        (other / "rest/c.py", None),  # outside the trees
    ]

    overlay = Overlay(path=(own,), trees=(own,), places=tuple(places))
    (mirror,) = lay_out(overlay, Environment(Path(sys.executable)), work).request["path"]

    assert [(mirror / name).read_text() for name in ("pkg/a.py", "rest/c.py", "rest/new/d.py")] == [
        "own",
        "own",
        "other",
    ]
    assert not (mirror / "pkg/sub/b.so").exists() and not (mirror / "pkg/__pycache__").exists()
    assert (listing(own), listing(other)) == before
