"""The probe against stand-in libraries, which check its calls. No time here is a GPU's."""

import json
import runpy
import zipfile

import numpy as np
import pytest

from tests import standin_gpu
from tests.toolchain import compile_library
from wheelgap.errors import BadInput
from wheelgap.plugins.gpu import cublas
from wheelgap.plugins.gpu.blas_builds import resolver


@pytest.fixture
def driver(tmp_path, monkeypatch):
    standin_gpu.install(tmp_path / "driver", monkeypatch)


def test_without_a_gpu_it_exits_3_before_any_download(wheelgap, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    code, out, err = wheelgap("cublas", "9.2", "nvidia-cublas-cu12==12.4.5.8")
    assert (code, out) == (3, "")
    assert "no usable GPU: nvidia-smi is not installed" in err
    assert "--device cpu" not in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["9.2", "10.7"], "Choose from: 9.2"),
        (["9.2", "mxnet==1.9.1"], "names no cuBLAS"),
        (["lib/libcublas.so.10"], "no file"),
        (["."], "holds no libcublas.so"),
        (["notes.txt"], "not a shared library"),
        (["9.2", "--shape", "32x650"], "ROWSxINPUTSxOUTPUTS"),
        (["9.2", "--device", "cpu"], "invalid choice"),
    ],
)
def test_bad_input_is_refused(wheelgap, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("cuBLAS")
    code, out, err = wheelgap("cublas", *arguments)
    assert (code, out) == (2, "")
    assert message in err


def test_a_library_is_found_in_a_toolkit_or_a_wheel_but_never_guessed(tmp_path):
    library = standin_gpu.cublas(tmp_path / "toolkit/lib64")
    (library.parent / "libcublas.so").symlink_to(library.name)
    with zipfile.ZipFile(wheel := tmp_path / "nvidia_cublas-1-py3-none-any.whl", "w") as archive:
        archive.write(library, "nvidia/cublas/lib/libcublas.so.12")

    assert resolver(str(tmp_path / "toolkit"))() == library
    assert resolver(str(wheel))().read_bytes() == library.read_bytes()
    library.with_name("libcublas.so.9.2").write_bytes(library.read_bytes())
    with pytest.raises(BadInput, match="several"):
        resolver(str(library.parent))


def test_builds_that_cannot_work_are_not_timed_and_say_why(wheelgap, driver, tmp_path):
    standin_gpu.cublas(tmp_path / "good", "9.2.148")
    standin_gpu.cublas(tmp_path / "wrong", error=1)
    standin_gpu.cublas(tmp_path / "new", create_status=8)
    builds = [tmp_path / name for name in ("wrong", "new", "good")]

    code, out, _ = wheelgap("cublas", *builds, "--json")

    found = json.loads(out)
    assert (code, found["comparisons"]) == (3, [])
    assert [each["version"] for each in found["builds"]] == ["10.0.130", "10.0.130", "9.2.148"]
    wrong, new, good = (each["reason"] for each in found["skipped"])
    assert "wrong values" in wrong
    assert "cublasCreate failed with ARCH_MISMATCH. This cuBLAS may need a newer driver" in new
    assert "baseline" in good


def test_the_other_half_of_cublas_comes_from_beside_it(driver, tmp_path):
    soname = "-Wl,-soname,libcublasLt.so.11"
    compile_library(
        tmp_path / "driver/libcublasLt.so.11", "int status(void) { return 14; }", soname
    )
    own = tmp_path / "own/libcublasLt.so.11.4.2"
    compile_library(own, "int status(void) { return 0; }", soname)
    status = "({ int status(void); status(); })"
    library = standin_gpu.cublas(own.parent, "11.4.2", own, create_status=status)
    assert cublas.tried("own", library).problem is None


def test_the_products_are_a_layers_three_in_the_layouts_that_are_reported():
    operands = runpy.run_path(cublas.SCRIPT)["_operands"]
    rows, inputs, outputs = 2, 3, 5
    results = {"forward": (rows, outputs), "data-gradient": (rows, inputs)}
    results["weight-gradient"] = (outputs, inputs)
    for product, layout in cublas.PRODUCTS.items():
        left, right = operands(product, rows, inputs, outputs)
        assert (np.shape(left @ right), left.dtype) == (results[product], np.float32)
        assert "".join("nt"[not each.flags.c_contiguous] for each in (right, left)) == layout
