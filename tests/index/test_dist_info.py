"""METADATA, WHEEL and RECORD, and what happens to those past the limits."""

import zipfile

import pytest

from tests.wheels import build_wheel
from wheelgap.errors import BadInput
from wheelgap.index import requirements
from wheelgap.wheelfile import dist_info
from wheelgap.wheelfile.archive import Archive

SMALL = {
    "METADATA": "Name: demo\nVersion: 1.0\n",
    "WHEEL": "Wheel-Version: 1.0\nTag: py3-none-any\n",
    "RECORD": "",
}
MANY = ".".join(map(str, range(2000)))


def padded(folder, name, piece, count):
    path = folder / "demo-1.0-py3-none-any.whl"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as wheel:
        for file, text in SMALL.items():
            wheel.writestr(f"demo-1.0.dist-info/{file}", text + piece * count * (file == name))
    return path


@pytest.mark.parametrize(
    ("name", "piece", "count", "said"),
    [
        ("METADATA", "\n", 17 << 20, "METADATA is over 16 MiB"),
        ("METADATA", "a:\n", 1 << 20, "fields of its METADATA are over 2 MiB"),
        ("METADATA", "Requires-Dist: a" + ">1," * 100 + ">1\n", 2000, "requirements are over"),
        ("WHEEL", "a:\n", 1 << 20, "WHEEL is over 2 MiB"),
        ("WHEEL", f"Tag: {MANY}-{MANY}-{MANY}\n", 1, "over 1,000 tags"),
        ("RECORD", "a", 17 << 20, "RECORD is over 16 MiB"),
    ],
    ids=["description", "fields", "requirements", "wheel", "tags", "record"],
)
def test_every_command_refuses_a_file_past_its_limit(wheelgap, tmp_path, name, piece, count, said):
    path = padded(tmp_path, name, piece, count)
    for command in ("inspect", "check", "bench"):
        code, out, err = wheelgap(command, path)
        assert code == 2
        assert said in out + err


def test_a_record_of_endless_short_lines_is_refused(tmp_path):
    with pytest.raises(BadInput, match="RECORD has over 100,003 lines"):
        _ = dist_info.DistInfo(Archive(padded(tmp_path, "RECORD", "a\r", 200_000))).record


def test_a_long_description_is_not_read_as_fields(tmp_path):
    path = padded(tmp_path, "METADATA", "\nRequires-Dist: prose", 300_000)
    assert requirements.read(path).requirements == ()


def test_a_requirement_nested_too_deep_cannot_be_parsed(tmp_path):
    line = f"Requires-Dist: a; {'(' * 5000}os_name == 'posix'{')' * 5000}"
    with pytest.raises(BadInput, match="cannot be parsed"):
        requirements.read(build_wheel(tmp_path, {}, metadata=[line]))


@pytest.mark.parametrize(
    ("member", "name"),
    [
        ("six.py", "six"),
        ("acme/tool/__init__.py", "acme.tool"),
        ("a-1.data/platlib/a/_c.cpython-311-x86_64-linux-gnu.so", "a._c"),
        ("a-1.data/scripts/run.py", None),
        ("a.libs/libz.so", None),
        ("a/__pycache__/b.cpython-311.pyc", None),
    ],
)
def test_a_members_module_name(member, name):
    assert dist_info.module_name(member) == name
