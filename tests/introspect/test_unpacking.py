"""Large members, which other threads inflate, and the key under which the result is cached."""

import base64
import gc
import hashlib
import random
import sys
import threading
import zipfile

import pytest

from tests.introspect import samples
from tests.introspect.samples import library
from tests.wheels import build_wheel
from wheelgap import cache, registry
from wheelgap.errors import BadInput
from wheelgap.introspect import fingerprint, fingerprint_cache, unpacking

RECORD = "demo-1.0.dist-info/RECORD"


@pytest.fixture
def wheel(tmp_path, monkeypatch):
    """Three libraries and a data file that count as large, and span several windows."""
    monkeypatch.setattr(unpacking, "_LARGE_BYTES", 1 << 20)
    monkeypatch.setattr(unpacking, "_WINDOW", 1 << 19)
    code = library(tmp_path / "libplain.so", samples.TURBO).read_bytes()
    noise = random.Random(0).randbytes(1_300_001)
    files = {f"demo/lib{n}.so": code + noise * n for n in (0, 1, 2, 3)}
    return build_wheel(tmp_path, files | {"demo/data.bin": noise})


def repacked(wheel, change):
    with zipfile.ZipFile(wheel) as old:
        members = {name: old.read(name) for name in old.namelist()}
    change(members)
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new:
        for name, content in members.items():
            new.writestr(name, content)
    return wheel


def test_large_members_are_read_in_order_and_match_their_hashes(wheel):
    before = sys.getswitchinterval(), gc.isenabled()
    found = fingerprint(wheel, quick=True)
    assert [each.file for each in found.binaries] == [f"demo/lib{n}.so" for n in range(4)]
    assert (len(found.components), found.wheel.record_problems) == (4, ())
    assert (sys.getswitchinterval(), gc.isenabled()) == before


@pytest.mark.parametrize("name", ["demo/lib1.so", "demo/lib3.so", "demo/data.bin"])
def test_a_changed_last_byte_of_a_large_member_is_seen(wheel, name):
    repacked(wheel, lambda members: members.update({name: members[name][:-1] + b"!"}))
    problems = fingerprint(wheel, quick=True).wheel.record_problems
    assert problems == (f"{name} does not match its hash in RECORD",)


def test_a_record_with_another_strong_hash_is_checked_too(wheel):
    def use_sha512(members):
        digest = base64.urlsafe_b64encode(hashlib.sha512(members["demo/lib3.so"]).digest())
        hashes = {"demo/lib3.so": digest.decode(), "demo/lib2.so": digest.decode()}
        rows = [row.split(",") for row in members[RECORD].decode().splitlines()]
        rows = [(n, f"sha512={hashes[n]}" if n in hashes else h, size) for n, h, size in rows]
        members[RECORD] = "\n".join(map(",".join, rows))

    problems = fingerprint(repacked(wheel, use_sha512), quick=True).wheel.record_problems
    assert problems == ("demo/lib2.so does not match its hash in RECORD",)


def test_damage_in_a_large_member_is_bad_input_and_leaves_nothing(wheel):
    with zipfile.ZipFile(wheel) as archive:
        member = archive.getinfo("demo/lib3.so")
    data = bytearray(wheel.read_bytes())
    data[member.header_offset + member.compress_size // 2] ^= 0xFF
    wheel.write_bytes(data)
    threads = set(threading.enumerate())
    with pytest.raises(BadInput, match=r"cannot read demo/lib3\.so"):
        fingerprint(wheel, quick=True)
    assert not list(cache.root().glob("scratch/*"))
    assert all(each.daemon for each in set(threading.enumerate()) - threads)


def test_the_code_version_follows_the_code_that_reads_a_wheel(tmp_path, monkeypatch):
    (source := tmp_path / "wheelfile/__init__.py").parent.mkdir()
    monkeypatch.setattr(fingerprint_cache.wheelfile, "__file__", str(source))
    versions = set()
    for text in ("LIMIT = 1", "LIMIT = 2"):
        source.write_text(text)
        versions.add(fingerprint_cache.code_version.__wrapped__())
    assert len(versions) == 2


def test_the_code_version_follows_an_outside_plug_in(tmp_path, monkeypatch):
    source = tmp_path / "theirs.py"
    monkeypatch.setattr(registry, "source_files", lambda: {"theirs": [source]})

    def version(text):
        source.write_text(text)
        return fingerprint_cache.code_version.__wrapped__()

    first = version("MARK = 1\n")
    assert version("MARK = 2\n") != first
    assert version("MARK = 1\n") == first
