from tests.toolchain import compile_library
from tests.wheels import build_wheel
from wheelgap.introspect import fingerprint
from wheelgap.matrix import Cell, Implementation
from wheelgap.plugins.mxnet import verification


def test_a_wheel_without_what_its_cell_asked_for_is_faulted(tmp_path):
    library = compile_library(tmp_path / "libmxnet.so", "int x;", "-Wl,-z,execstack")
    inside = fingerprint(build_wheel(tmp_path, {"mxnet/libmxnet.so": library}), quick=True)
    cell = Cell("relink", "1.9.1", "4.10.0", Implementation("ijg", "9e"))
    assert list(verification.content_faults(cell, inside)) == [
        "it lacks libjpeg 9e",
        "it lacks opencv 4.10.0",
        "mxnet/libmxnet.so asks for an executable stack",
    ]
