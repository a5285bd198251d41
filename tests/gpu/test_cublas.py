import functools
import json
import os
import sys
from pathlib import Path

import pytest

import wheelgap
from wheelgap.plugins.gpu.blas_builds import resolver
from wheelgap.plugins.gpu.kernels import capture, names
from wheelgap.plugins.gpu.releases import driver_runs

pytestmark = pytest.mark.gpu

(SCRIPT,) = Path(wheelgap.__file__).parent.rglob("cublas_gemm.py")


@pytest.fixture
def shape(sized):
    return os.environ.get("WHEELGAP_GPU_SHAPE") or sized("640x650x10000", "8x5x7")


@pytest.fixture(params=["installed", "fetched"])
def cublas(request, gpus, need_network):
    """The machine's own library, and one from conda-forge that suits the GPU and its driver."""
    if request.param == "installed":
        return installed()
    need_network("Fetching a cuBLAS")
    runs = functools.partial(driver_runs, gpus[0])
    release = "12.4" if runs("12.0") else "11.7" if runs("11.0") else "10.0"
    fetch = resolver("12.8" if (gpus[0].sm or 0) > 90 else release)
    if typed := os.environ.get("WHEELGAP_GPU_FETCHED_CUBLAS"):
        fetch = resolver(typed)
    return fetch()


def installed():
    """WHEELGAP_GPU_CUBLAS, or the one that came with PyTorch, or that of a toolkit."""
    if typed := os.environ.get("WHEELGAP_GPU_CUBLAS"):
        return resolver(typed)()
    toolkits = [os.environ.get(name) for name in ("CUDA_HOME", "CUDA_PATH")]
    places = [(folder, "nvidia/*/lib") for folder in sys.path]
    places += [(sys.prefix, "lib"), *((home, "lib64") for home in (*toolkits, "/usr/local/cuda"))]
    for folder, below in [*places, ("/usr/lib", "x86_64-linux-gnu")]:
        if folder and (found := sorted(Path(folder).glob(f"{below}/libcublas.so.*"))):
            return found[-1].resolve()
    pytest.skip("No cuBLAS is installed. Name one in WHEELGAP_GPU_CUBLAS.")


def test_a_cublas_is_as_fast_as_itself_and_gives_the_same_values(
    wheelgap, cublas, shape, sized, record_property, record_time
):
    options = ["--shape", shape, "--margin", "10", "--budget", sized(3, 0.1), "--json"]
    code, out, err = wheelgap("cublas", cublas, *options)

    assert code == 0, out + err
    found = json.loads(out)
    assert (found["skipped"], len(found["comparisons"])) == ([], 3)
    version = found["builds"][0]["version"]
    assert cublas.name.startswith(f"libcublas.so.{version.split('.')[0]}")
    rows, inputs, outputs = map(int, shape.split("x"))
    record_property("cuBLAS", version)
    for each in found["comparisons"]:
        record_time(each["workload"], f"{each['a_seconds'] * 1e6:.1f} µs")
        assert each["verdict"] in ("same", "inconclusive") and 0.5 < each["ratio"] < 2
        assert each["outputs"]["equal"]
        assert len(each["a_observed"]["gpus"]) == 1
        # Launches that nobody waited for would seem to run at over a petaflop.
        assert 2 * rows * inputs * outputs / each["a_seconds"] < 5e14


def test_a_real_profiler_sees_one_product_an_item(on_gpu, cublas, shape):
    if not any(capture.programs()):
        pytest.skip("Neither nsys nor nvprof is installed.")
    rows, rest = shape.split("x", 1)
    a, b = (
        f"env:{sys.executable}@library={cublas},product=forward,shape={times * int(rows)}x{rest}"
        for times in (1, 8)
    )

    found = on_gpu("explain", a, b, "--workload", SCRIPT, "--no-experiments", "--budget", "240")

    (gap,) = found["gaps"]
    assert gap["kernels"], gap["notes"]
    longest = max(gap["kernels"]["kernels"], key=lambda each: (each["a"] or {}).get("total_us", 0))
    assert names.owner(longest["name"]) == "cublas"
    # The product is most of an item's time, and runs as often for an item of either size.
    assert longest["a"]["avg_us"] < 1.5e6 * gap["comparison"]["a_seconds"]
    assert longest["calls_ratio"] is None
