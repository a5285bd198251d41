import hashlib
import time

import pytest

from wheelgap import cache
from wheelgap.cache import digests

CODE = '''"""A module."""
def twice(x, by=0):
    """Doubles."""
    return x * 2, "text"  # a comment
'''


def digest_of(folder, text, name="a.py"):
    (folder := folder / "package").mkdir(exist_ok=True, parents=True)
    (folder / name).write_text(text)
    return cache.code_digest([folder])


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("a comment", "another", True),
        ("Doubles.", "Gives\nmore.", True),
        ('"""A module."""', "", True),
        ("x * 2", "(\n x*2\n)", True),
        ("x * 2", "x * 2.0", False),
        ("text", "other", False),
        ("by=0", "by=False", False),
        ("by=0", "by=None", False),
        ("by=0", "by", False),
        ("def ", "def (", False),
    ],
)
def test_only_what_code_does_changes_its_digest(tmp_path, old, new, same):
    edited = digest_of(tmp_path / "there", CODE.replace(old, new))
    assert (digest_of(tmp_path / "here", CODE) == edited) == same


def test_other_files_count_byte_for_byte_and_bytecode_not_at_all(tmp_path):
    first = digest_of(tmp_path, "# one", "build.sh")
    (tmp_path / "package/__pycache__").mkdir()
    (tmp_path / "package/__pycache__/a.pyc").touch()
    assert digest_of(tmp_path, "# one", "build.sh") == first
    assert digest_of(tmp_path, "# two", "build.sh") != first


def test_a_later_run_parses_nothing(tmp_path, monkeypatch):
    first = digest_of(tmp_path, CODE)
    monkeypatch.setattr(digests, "_of_syntax", None)
    assert digest_of(tmp_path, CODE) == first


def test_a_later_run_does_not_read_a_large_file_until_it_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_WORTH_KEEPING_BYTES", 1)
    monkeypatch.setattr(time, "time_ns", lambda real=time.time_ns: real() + 10**10)
    (path := tmp_path / "large").write_bytes(b"one")
    assert cache.sha256(path) == hashlib.sha256(b"one").hexdigest()
    with monkeypatch.context() as later:
        later.setattr(digests, "of_file", None)
        assert cache.sha256(path) == hashlib.sha256(b"one").hexdigest()
    path.write_bytes(b"other")
    assert cache.sha256(path) == hashlib.sha256(b"other").hexdigest()
