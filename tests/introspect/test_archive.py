import os
import random
import struct
import zipfile

import pytest

from tests.wheels import build_wheel
from wheelgap.errors import BadInput
from wheelgap.introspect import fingerprint
from wheelgap.wheelfile import archive
from wheelgap.wheelfile.archive import unpack

NAME = "demo-1.0-py3-none-any.whl"


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as out:
        for name, content in members:
            out.writestr(name, content)
    return path


def problems(wheel):
    return fingerprint(wheel, quick=True).wheel.record_problems


def edited(wheel, change):
    with zipfile.ZipFile(wheel) as source:
        members = {name: source.read(name) for name in source.namelist()}
    return zipped(wheel, [(k, v) for k, v in (members | change).items() if v is not None])


def test_unpacking_gives_the_members_back(tmp_path):
    large = random.Random(0).randbytes(1 << 16) * 40 + bytes(5 << 20)
    script = zipfile.ZipInfo("bin/tool")
    script.external_attr = 0o100755 << 16
    members = [("a/large", large), ("a/empty", b""), ("a/folder/", b""), (script, b"stored")]
    unpack(zipped(tmp_path / NAME, members), out := tmp_path / "out")
    assert [(out / name).read_bytes() for name in ("a/large", "a/empty")] == [large, b""]
    assert os.access(out / "bin/tool", os.X_OK)


def test_large_members_are_checked_against_record(tmp_path):
    wheel = build_wheel(tmp_path, {"demo/large": random.Random(0).randbytes(999) * 12_000})
    assert problems(wheel) == ()


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["../escaped"], "leaves the wheel's folder"),
        (["a/../../escaped"], "leaves the wheel's folder"),
        (["{}/escaped"], "leaves the wheel's folder"),
        (["a", "a/b"], "folder that is also a file"),
        (["x" * 300], "too long a path"),
    ],
)
def test_unsafe_paths_are_refused_before_anything_is_written(tmp_path, names, cause):
    wheel = zipped(tmp_path / NAME, [(name.format(tmp_path), b"x") for name in names])
    for use in (lambda: unpack(wheel, tmp_path / "out"), lambda: fingerprint(wheel)):
        with pytest.raises(BadInput, match=cause):
            use()
    assert list(tmp_path.iterdir()) == [wheel]


@pytest.mark.parametrize(
    ("limit", "cause"), [("MOST_BYTES", "unpacks to"), ("MOST_MEMBERS", "members")]
)
def test_limits(tmp_path, monkeypatch, limit, cause):
    monkeypatch.setattr(archive, limit, 2)
    with pytest.raises(BadInput, match=cause):
        fingerprint(build_wheel(tmp_path, {"demo/__init__.py": "x = 1"}))


def test_a_member_that_understates_its_size_is_stopped(tmp_path):
    data = zipped(wheel := tmp_path / NAME, [("bomb", bytes(20 << 20))]).read_bytes()
    wheel.write_bytes(data.replace(struct.pack("<I", 20 << 20), struct.pack("<I", 10)))
    with pytest.raises(BadInput, match="larger than the archive says"):
        unpack(wheel, tmp_path / "out")
    assert (tmp_path / "out/bomb").stat().st_size <= 10


def test_truncated_and_foreign_files_are_told_apart(tmp_path):
    wheel = build_wheel(tmp_path, {"demo/__init__.py": ""})
    for content, cause in [(wheel.read_bytes()[:-30], "truncated"), (b"<html>", "not a zip")]:
        wheel.write_bytes(content)
        with pytest.raises(BadInput, match=cause):
            fingerprint(wheel)
    with pytest.raises(BadInput, match="not a wheel"):
        fingerprint(zipped(tmp_path / "photos.zip", [("a.jpg", b"")]))


def test_fuzzed_wheels_are_read_or_refused(tmp_path):
    wheel = build_wheel(tmp_path, {"demo/__init__.py": "x = 1\n" * 50})
    whole, chance, refused = wheel.read_bytes(), random.Random(2), 0
    for _ in range(300):
        data = bytearray(whole)
        data[chance.randrange(len(data))] = chance.choice([0, 255, chance.randrange(256)])
        wheel.write_bytes(data)
        try:
            assert fingerprint(wheel, quick=True).wheel.name == "demo"
        except BadInput:
            refused += 1
    assert 0 < refused < 300


@pytest.mark.parametrize(("tag", "system"), [("macosx_11_0_arm64", "macOS"), ("win32", "Windows")])
def test_other_systems_are_out_of_scope(tmp_path, tag, system):
    with pytest.raises(BadInput, match=f"{system}, which is out of scope"):
        fingerprint(build_wheel(tmp_path, {}, tag=f"cp311-cp311-{tag}"))


def test_metadata_survives_a_renamed_file(tmp_path):
    lines = ["Requires-Dist: numpy<2", "Requires-Python: >=3.8"]
    wheel = build_wheel(tmp_path, {"demo/a.py": ""}, tag="py3-none-any", metadata=lines)
    found = fingerprint(wheel.rename(tmp_path / "download (1).whl")).wheel
    assert (found.name, found.version, found.tags) == ("demo", "1.0", ("py3-none-any",))
    assert (found.requirements, found.requires_python) == (("numpy<2",), ">=3.8")
    assert found.modules == ("demo",)
    assert found.record_problems == ("its file name is not NAME-VERSION-PYTHON-ABI-PLATFORM.whl",)


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"demo/a.py": b"x = 2"}, "demo/a.py does not match its hash in RECORD"),
        ({"demo/b.py": b""}, "demo/b.py is not in RECORD"),
        ({"demo/a.py": None}, "demo/a.py is in RECORD, but not in the wheel"),
        ({"demo-1.0.dist-info/RECORD": None}, "demo-1.0.dist-info/RECORD is missing"),
    ],
)
def test_record_problems(tmp_path, change, problem):
    wheel = build_wheel(tmp_path, {"demo/a.py": "x = 1"})
    assert problems(wheel) == ()
    assert problems(edited(wheel, change)) == (problem,)
