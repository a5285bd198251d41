"""Wheels for a package index."""

import json

import pytest
from wheel.wheelfile import WheelFile

from tests.wheels import MANYLINUX, build_wheel
from wheelgap import cache
from wheelgap.builders import releasing
from wheelgap.builders.model import BuiltWheel
from wheelgap.errors import BadInput


def built(folder, cflags="-O3", local="", **options):
    """A wheel that is labelled and recorded as the source route's are."""
    version = f"1.0+{local}source.{cflags[1:].lower()}"
    values = {"project": "demo", "route": "source", "demo": "1.0", "cflags": cflags}
    files = {
        f"demo-{version}.dist-info/wheelgap.json": json.dumps({"values": values}),
        f"demo-{version}.data/scripts/run": "",
    }
    path = build_wheel(folder, files, version=version, **options)
    return BuiltWheel(f"source-1.0{cflags.lower()}", path, cache.sha256(path), cached=False)


def test_the_label_goes_from_every_place_that_has_it(tmp_path):
    (wheel,) = releasing.for_index([built(tmp_path)])
    assert wheel.path.name == f"demo-1.0-{MANYLINUX}.whl"
    with WheelFile(wheel.path) as archive:  # it checks each file against RECORD
        members = {name: archive.read(name) for name in archive.namelist()}
    assert b"\nVersion: 1.0\n" in members["demo-1.0.dist-info/METADATA"]
    assert {name.split("/")[0] for name in members} == {"demo-1.0.dist-info", "demo-1.0.data"}
    assert wheel.sha256 == cache.sha256(wheel.path)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"local": "g12ab.dirty."}, r"version 1\.0\+g12ab\.dirty is a local one"),
        ({"tag": "cp311-cp311-linux_x86_64"}, "tag linux_x86_64 names no manylinux"),
        ({"metadata": ["Requires-Dist: tool @ file:///tool.whl"]}, "requires tool by a URL"),
        ({"metadata": ["Requires-Dist: tool >=1.*.2"]}, "is not valid"),
    ],
)
def test_what_pypi_refuses_is_named(tmp_path, options, said):
    with pytest.raises(BadInput, match=f"source-1.0-o3: .*{said}"):
        releasing.for_index([built(tmp_path, **options)])


def test_two_cells_cannot_ship_under_one_name(tmp_path):
    with pytest.raises(BadInput, match=r"source-1.0-o3 and source-1.0-o0 would each be demo-1.0-"):
        releasing.for_index([built(tmp_path), built(tmp_path, "-O0")])
    other_python = built(tmp_path, "-O0", tag="cp313-cp313t-manylinux_2_17_x86_64")
    assert len(releasing.for_index([built(tmp_path), other_python])) == 2
