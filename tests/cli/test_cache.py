import json
import os
import subprocess
import sys
import time

import pytest

from wheelgap import cache
from wheelgap.cache import in_use, manifest

MEGABYTE = 10**6


def make(kind, label, days=0):
    path = cache.entry(kind, cache.key(label), lambda to: (to / "f").write_bytes(b"x" * MEGABYTE))
    os.utime(path / manifest.COMPLETE, (time.time() - days * 86400,) * 2)
    return path


@pytest.fixture
def three():
    return make("wheels", "old", 40), make("downloads", "middling", 10), make("wheels", "new")


@pytest.fixture
def ask(wheelgap):
    def call(*arguments):
        code, out, err = wheelgap("cache", *arguments, "--json")
        assert code == 0, err
        return json.loads(out)

    return call


def test_the_list_gives_sizes_by_kind_and_counts_shared_files_once(wheelgap, ask, three):
    (cache.folder("uv") / "f").hardlink_to(three[0] / "f")
    assert round(ask()["bytes"] / MEGABYTE) == 3
    lines = wheelgap("cache")[1].splitlines()
    assert lines[0].startswith(f"3 MB in {cache.root()}")
    assert lines[1].split()[:4] == ["2", "MB", "wheels", "2"]
    assert "(used 40 days ago)" in wheelgap("cache", "list", "--kind", "Wheels")[1]
    assert ask("prune", "--kind=uv")["freed_bytes"] < MEGABYTE / 10


@pytest.mark.parametrize(
    ("options", "left"),
    [
        ([], [True, True, True]),
        (["--older-than", "30d"], [False, True, True]),
        (["--older-than", "1 week", "--kind", "downloads"], [True, False, True]),
        (["--max-size", "1.5MB"], [False, False, True]),
        (["--max-size", "2.5M", "--kind", "downloads"], [True, False, True]),
        (["--kind", "wheels"], [False, True, False]),
        (["--all"], [False, False, False]),
    ],
)
def test_pruning_removes_what_its_dry_run_names(ask, three, options, left):
    foreseen = ask("prune", *options, "--dry-run")
    assert all(path.exists() for path in three)
    assert ask("prune", *options) == foreseen | {"dry_run": False}
    assert [path.exists() for path in three] == left
    assert round(foreseen["freed_bytes"] / MEGABYTE) == left.count(False)


def test_using_an_entry_makes_it_young(ask, three):
    cache.find("wheels", three[0].name)
    assert ask("prune", "--older-than=30d")["removed"] == []


def test_what_another_run_uses_stays_and_what_it_leaves_when_killed_goes(ask, three):
    script = f"""
from wheelgap import cache
cache.find("wheels", "{three[0].name}"), cache.folder("uv"), cache.new_log("build")
with cache.scratch():
    cache.entry("sources", cache.key("half"), lambda folder: input("ready\\n"))
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", script], **pipes) as other:
        other.stdout.readline()
        kept = ask("prune", "--all")["in_use"]
        assert sorted(each["kind"] for each in kept) == [
            "logs",
            "scratch",
            "sources",
            "uv",
            "wheels",
        ]
        assert all(os.path.exists(each["path"]) for each in kept)
        other.kill()
    assert sorted(each["kind"] for each in ask("prune")["removed"]) == ["scratch", "sources"]
    in_use.release()
    ask("prune", "--all")
    assert [path.name for path in cache.root().rglob("*") if path.is_file()] == ["gate"]


def test_files_that_are_not_wheelgaps_are_never_removed(ask, three, tmp_path):
    names = [
        *("notes.txt", "uv/archive-v0/a/b.py", "logs/app.log", "scratch/tmpabcd1234/a"),
        *("wheels/mine.whl", "data/imagenet/.complete", "data/set-0123456789ab/a.jpg"),
        *("project/state-0123456789ab.json", "wheels/poetry.lock"),
        # A date and time is twelve hexadecimal digits, as a digest is.
        *("logs/train-202612011030.log", "data/labels-202612011030.json"),
        *("scratch/wheelgap-202612011030/a", "runs/a-202612011030/.complete"),
        "wheelgap-conda-build/a",
    ]
    mine = [*(cache.root() / name for name in names), tmp_path / "elsewhere/a"]
    for path in mine:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    (lock := cache.root() / "runs/a-202612011030.lock").touch()
    cache.folder("conda-build")
    (three[0] / "link").symlink_to(tmp_path / "elsewhere")
    assert len(ask()["foreign"]) == len(names)
    assert len(ask("prune", "--all")["removed"]) == 3
    assert all(path.exists() for path in [*mine, lock])


def test_a_cache_that_is_not_there_is_empty_and_is_not_made(ask, tmp_path, monkeypatch):
    monkeypatch.setenv("WHEELGAP_CACHE", str(tmp_path / "no caché"))
    assert ask()["bytes"] == ask("prune", "--all")["freed_bytes"] == 0
    assert not cache.root().exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["prune", "--older-than", "30"], "not an age such as 30d"),
        (["prune", "--older-than", "3m"], "not an age"),
        (["prune", "--max-size", "10"], "not a size such as 10GB"),
        (["prune", "--kind", "wheel"], "Did you mean 'wheels'?"),
        (["prune", "--all", "--older-than", "30d"], "removes everything"),
        (["--all"], "wheelgap cache prune"),
    ],
)
def test_an_unclear_request_removes_nothing(wheelgap, three, arguments, message):
    code, _, err = wheelgap("cache", *arguments)
    assert (code, message in err) == (2, True)
    assert all(path.exists() for path in three)
