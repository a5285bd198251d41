import hashlib
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from wheelgap import cache
from wheelgap.cache import failure_reasons, manifest
from wheelgap.errors import EnvironmentLacks, ToolFailed
from wheelgap.system import disk


def test_an_entry_is_filled_once_however_many_ask():
    fills = []

    def fill(folder):
        fills.append(folder)
        time.sleep(0.2)
        (folder / "file").write_text("whole")

    with ThreadPoolExecutor(3) as pool:
        seen = pool.map(lambda _: (cache.entry("k", "n", fill) / "file").read_text(), range(3))
    assert list(seen) == ["whole"] * 3
    assert len(fills) == 1


def test_an_interrupted_entry_is_not_trusted():
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.entry("k", "n", interrupted)
    assert cache.find("k", "n") is None


def test_what_a_killed_run_left_is_cleared():
    fill = "lambda folder: ((folder / 'half').touch(), os._exit(9))"
    script = f"import os; from wheelgap import cache; cache.entry('k', 'n', {fill})"
    subprocess.run([sys.executable, "-c", script])
    assert (cache.folder("k") / "n" / "half").exists()
    assert not (cache.entry("k", "n", lambda folder: None) / "half").exists()


def test_a_users_folder_with_an_entrys_name_is_never_cleared():
    (mine := cache.folder("sources") / "opencv-4.10.0").mkdir()
    (mine / "patch.diff").touch()
    with pytest.raises(EnvironmentLacks, match="wheelgap did not make it"):
        cache.entry("sources", mine.name, lambda folder: None)
    assert (mine / "patch.diff").exists()


def test_keys_differ_by_input_and_hold_no_path():
    assert cache.key("a", 1) != cache.key("a", 2)
    assert cache.key("a/b") != cache.key("a_b")
    assert "/" not in cache.key("../a")


def test_an_unusable_cache_names_the_variable(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("WHEELGAP_CACHE", str(tmp_path / "file"))
    with pytest.raises(EnvironmentLacks, match="Set WHEELGAP_CACHE"):
        cache.folder("k")


def fill_program(folder):
    (folder / "bin").mkdir()
    (folder / "bin/tool").write_text("whole")
    (folder / "bin/tool").chmod(0o755)
    (folder / "link").symlink_to("bin/tool")


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: (folder / "bin/tool").chmod(0o644),
        lambda folder: (folder / "link").unlink(),
        lambda folder: shutil.rmtree(folder / "bin"),
        lambda folder: (folder / manifest.NAME).write_text(""),
        lambda folder: (folder / manifest.NAME).write_text('{"bin/tool": 3}'),
        lambda folder: (shutil.rmtree(folder), folder.touch()),
    ],
)
def test_any_change_to_an_entry_is_mended(damage):
    damage(cache.entry("k", "n", fill_program))
    assert cache.find("k", "n") is None
    assert os.access(cache.entry("k", "n", fill_program) / "link", os.X_OK)
    assert cache.find("k", "n")


def test_a_restored_copy_of_the_cache_with_added_files_is_not_damaged(tmp_path, monkeypatch):
    (cache.entry("k", "n", fill_program) / "added").touch()
    shutil.copytree(cache.root(), tmp_path / "copy", symlinks=True, copy_function=shutil.copy)
    monkeypatch.setenv("WHEELGAP_CACHE", str(tmp_path / "copy"))
    assert cache.find("k", "n") == tmp_path / "copy/k/n"


def test_a_file_is_hashed_once_until_it_changes(tmp_path, monkeypatch):
    (path := tmp_path / "a.whl").write_text("one")
    while not cache.digests.stamp(path.stat()):
        time.sleep(0.01)
    reads, real = [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda *given: reads.append(1) or real(*given))
    (link := tmp_path / "link").symlink_to(path)
    assert cache.sha256(path) == cache.sha256(link) == hashlib.sha256(b"one").hexdigest()
    assert len(reads) == 1
    before = path.stat()
    path.write_text("two")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert cache.sha256(path) == hashlib.sha256(b"two").hexdigest()


def test_scratch_stays_while_its_run_lives_and_goes_once_that_is_killed():
    script = "from wheelgap import cache\nwith cache.scratch() as p: print(p); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    (mine := cache.folder("scratch") / "mine").mkdir()
    with subprocess.Popen([sys.executable, "-uc", script], **pipes) as other:
        theirs = other.stdout.readline().strip()
        with cache.scratch() as outer, cache.scratch():
            assert os.path.exists(theirs) and outer.exists()
        other.kill()
    with cache.scratch() as last:
        assert sorted(last.parent.iterdir()) == [mine, last]


def test_a_full_disk_is_named_and_leaves_no_entry():
    def fill(folder):
        (folder / "file").symlink_to("/dev/full")
        (folder / "file").write_text("more")

    with pytest.raises(EnvironmentLacks, match=r"The disk that holds .* is full"):
        cache.entry("k", "n", fill)
    assert not (cache.root() / "k/n").exists()


def test_a_tool_that_fails_without_a_word_on_a_full_disk_is_not_blamed(monkeypatch):
    with pytest.raises(ToolFailed), cache.scratch():
        raise ToolFailed("uv failed with exit code 2")
    monkeypatch.setattr(disk, "free_bytes", lambda _: 0)
    with pytest.raises(disk.DiskFull, match="wheelgap cache prune"), cache.scratch():
        raise ToolFailed("uv failed with exit code 2")


def test_a_fault_is_reported_even_if_its_log_cannot_be_written():
    (cache.root() / "logs").touch()
    assert "KeyError('why')" in failure_reasons.reason(KeyError("why"), "piece")
