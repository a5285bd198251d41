"""Pillow from its sdist, with real conda-build."""

import json
import os
import zipfile
from pathlib import Path

import pytest
from iced_x86 import Decoder, Register

from wheelgap import cache
from wheelgap.builders import installed
from wheelgap.introspect import fingerprint
from wheelgap.introspect.binaries import elf
from wheelgap.system import process

pytestmark = pytest.mark.e2e

MATRIX = """\
format: 1
project: pillow
builds:
  - {route: source, pillow: 11.0.0, python: "3.11", host: [zlib], libjpeg: turbo-3.1.2, cflags: -O3}
  - {route: source, pillow: 11.0.0, python: "3.11", host: [zlib], libjpeg: ijg-9e, cflags: -O0}
"""
PROBE = """\
import io, json
from PIL import Image, features
for kind in ("JPEG", "PNG"):
    Image.new("L", (16, 16), 90).save(file := io.BytesIO(), kind)
    assert Image.open(file).getpixel((8, 8)) == 90
zlibs = {line.split()[-1] for line in open("/proc/self/maps") if "pillow.libs/libz-" in line}
print(json.dumps([features.version("libjpeg_turbo"), features.check("libtiff"), len(zlibs)]))
"""


def share_on_the_frame(module):
    """Of the instructions, those that address the frame: over a fifth without optimisation."""
    opened = elf.Elf(module)
    code = list(Decoder(64, opened.contents(opened.section(".text"))))
    return sum(one.memory_base == Register.RBP for one in code) / len(code)


def test_each_axis_of_two_pillow_cells_shows_in_the_wheel(wheelgap, tmp_path):
    (matrix := tmp_path / "matrix.yaml").write_text(MATRIX)
    (probe := tmp_path / "probe.py").write_text(PROBE)
    command = "build", "--matrix", matrix, "--out", tmp_path / "out", "--json"
    code, out, err = wheelgap(*command)
    assert code == 0, err
    wheels = [Path(each["path"]) for each in json.loads(out)["wheels"]]
    expected = [("libjpeg-turbo", "3.1.2", "turbo3.1.2.o3"), ("libjpeg", "9e", "ijg9e.o0")]
    for wheel, (name, version, label) in zip(wheels, expected, strict=True):
        assert wheel.name.startswith(f"pillow-11.0.0+source.py3.11.{label}.with.zlib-cp311-cp311-")
        inside = fingerprint(wheel, quick=True)
        jpegs = inside.active("libjpeg-turbo", "libjpeg")
        assert [(c.name, c.version, c.linkage) for c in jpegs] == [(name, version, "bundled")]
        assert inside.platform.policy == "manylinux_2_17"
        assert not any(binary.beyond_policy for binary in inside.binaries)

        with zipfile.ZipFile(wheel) as archive:
            members = {member: archive.read(member) for member in archive.namelist()}
        share = share_on_the_frame(members["PIL/_imaging.cpython-311-x86_64-linux-gnu.so"])
        assert share > 0.2 if label.endswith("o0") else share < 0.1
        for trace in (os.fsencode(cache.root()), b"/croot", b"_placehold"):
            assert not [member for member, data in members.items() if trace in data]
        (record,) = (json.loads(members[m]) for m in members if m.endswith("/wheelgap.json"))
        assert any(pin.startswith("setuptools ") for pin in record["pins"]["wheel.requirements"])
        assert any(member.endswith("/licenses/libzlib/LICENSE") for member in members)

        environment = installed.for_wheel(wheel)
        said = process.run(environment.command(probe), what="probe", env=environment.variables())
        turbo = version if name == "libjpeg-turbo" else None
        assert json.loads(said.stdout) == [turbo, False, 1]

    code, out, err = wheelgap(*command)
    assert [each["cached"] for each in json.loads(out)["wheels"]] == [True, True]
