"""What is refused before a second build, and how two wheels are told apart."""

import json

import pytest

from tests.wheels import build_wheel
from wheelgap import builders, cache
from wheelgap.builders import condabuild, pins, rebuilding
from wheelgap.builders.draft import WheelDraft
from wheelgap.builders.model import BuiltWheel
from wheelgap.errors import BadInput
from wheelgap.matrix import Cell, Implementation
from wheelgap.plugins.mxnet import opencv

VALUES = {"route": "relink", "mxnet": "1.9.1", "opencv": "4.10.0"}
VALUES |= {"libjpeg": {"flavour": "turbo", "version": "3.1.2"}}
DEMO = {"project": "demo", "route": "source", "demo": "1.0"}


def recorded(folder, files=None, **fields):
    record = json.dumps({"values": VALUES, "pins": {}, "tools": {"wheelgap": "0.0"}, **fields})
    return build_wheel(folder, {"demo-1.0.dist-info/wheelgap.json": record, **(files or {})})


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"pins": None}, "wheelgap 0.0 with no pinned packages"),
        ({"recipes": [{"name": "opencv", "sha256": "0"}]}, "another recipe for opencv"),
        ({"recipes": [{"name": "../docs", "sha256": "0"}]}, "another recipe"),
        ({"pins": {"grafted": ["elsewhere::libgcc 1 0"]}}, "cannot be read"),
        ({"pins": {"grafted": ["libgcc 1 0\n"]}}, "cannot be read"),
        ({"values": VALUES | {"opencv": "{{ 4 }}"}}, "cannot be read"),
        ({"values": VALUES | {"route": ""}}, "cannot be read"),
        ({"values": VALUES | {"opencv_cmake": ["A=b"]}}, "Give the matrix"),
        ({"values": DEMO | {"cflags": "-fplugin=/tmp/a.so"}}, "Give the matrix"),
        ({"values": DEMO | {"python": "3.11; a"}}, "cannot be read"),
        ({"values": []}, "cannot be read"),
    ],
)
def test_a_record_that_cannot_give_the_same_bytes_is_refused(tmp_path, fields, said):
    with pytest.raises(BadInput, match=said):
        rebuilding.rebuild(recorded(tmp_path, **fields), tuple)


def test_a_published_wheel_has_no_record(wheelgap, tmp_path):
    code, _, err = wheelgap("build", "--again", build_wheel(tmp_path, {"demo.py": ""}))
    assert code == 2
    assert "no record of its inputs" in err


def test_differences_name_the_input_and_the_file(tmp_path):
    a, b = (
        recorded(
            tmp_path / n, {"demo.py": n, "same.py": ""}, inputs=[{"name": "x.gz", "sha256": n}]
        )
        for n in "ab"
    )
    inputs, files = rebuilding.differences(a, b)
    assert "x.gz" in inputs
    assert "demo.py" in files
    assert "same.py" not in files
    assert "only the packing" in next(rebuilding.differences(a, a))


def test_opencv_is_built_from_what_the_index_offers_now_or_from_the_recorded_sdist(served):
    cell = Cell("relink", "1.9.1", "4.10.0", Implementation("turbo", "3.1.2"))
    keys = set()
    for build, content in ((82, b"first"), (82, b"rebuilt"), (84, b"newer")):
        (served.folder / f"opencv_python_headless-4.10.0.{build}.tar.gz").write_bytes(content)
        keys.add(opencv.package(cell).key)
        assert opencv.archive(cell).read_bytes() == content
    assert len(keys) == 3
    with pins.using({"files": ["opencv_python_headless-4.10.0.82.tar.gz"]}):
        assert opencv.archive(cell).read_bytes() == b"rebuilt"
    with pytest.raises(BadInput, match=r"OpenCV 4\.10\.1 is not available.*4\.10\.0"):
        opencv.package(cell.replaced(opencv="4.10.1"))


def test_a_pinned_package_is_never_served_an_unpinned_build():
    package = condabuild.CondaPackage("opencv", "OpenCV", {})
    keys = [package.key]
    for compiler in ("gcc 12.3.0 0", "gcc 12.4.0 0"):
        with pins.using({"opencv.build": [compiler]}):
            keys.append(package.key)
    assert len({*keys, package.key}) == 3


def test_a_second_build_records_the_fields_of_the_first_in_their_order(tmp_path, monkeypatch):
    """Records of the first release have no `project`, and one more key would change the bytes."""
    first = VALUES | {"default": True, "origins": {}, "mkl": False}

    def build(cell):
        draft = WheelDraft(cell, tmp_path, tmp_path / "out", tmp_path / "log")
        draft.start_from(wheel)
        draft.record_inputs([])
        return BuiltWheel(cell.id, wheel, cache.sha256(wheel), cached=False)

    wheel = recorded(tmp_path, values=first)
    monkeypatch.setattr(builders, "build", build)
    rebuilding.rebuild(wheel, tuple)
    second = json.loads(next(tmp_path.glob("wheel/*/wheelgap.json")).read_text())["values"]
    assert list(second.items()) == list(first.items())
