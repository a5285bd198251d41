import os
import sys
from dataclasses import replace

import pytest

from tests import standin_gpu
from tests.causes import cases
from tests.plugins.kernels import gpu_profiles as forms
from tests.plugins.kernels.gpu_profiles import Row
from tests.toolchain import compile_library, sleeping
from tests.wheels import build_wheel
from wheelgap.causes.difference import Sides
from wheelgap.causes.model import Profile
from wheelgap.causes.profiles import Slice
from wheelgap.errors import EnvironmentLacks, ToolFailed
from wheelgap.measure.model import Side
from wheelgap.plugins.gpu.kernels import capture, changes, names, profiler, reading
from wheelgap.system.devices import Clocks

GEMM = Row("volta_sgemm_128x64_nt", 100, 500.0)
OWN = Row("void mxnet::op::mxnet_generic_kernel<add_bias>(int)", 100, 300.0)
RNN = Row("void LSTM_elementWise_fp<float>(int)", 100, 200.0)

# It runs the worker, and then reports the kernel time that the side's variables plant.
PROFILER = f"""#!{sys.executable} -IS
import json, os, subprocess, sys
end = END
if sys.argv[-1] == "--help":
    flags = "-t, --trace=", "-c, --capture-range=", end.split("=")[0], "-f, --format"
    sys.exit(print(*flags, "  Unlike --sample, this has no effect on ...", sep=os.linesep))
if sys.argv[1] == "stats":
    sys.exit(print(open(sys.argv[-1]).read()))
start = sys.argv.index("-u") - 1
options = " ".join(sys.argv[1:start])
nsys = f"profile --trace=cuda --capture-range=cudaProfilerApi {{end}} --output="
assert "--profile-from-start off" in options or options.startswith(nsys), options
subprocess.run(sys.argv[start:], check=True)
calls = int(json.loads(open(sys.argv[-1]).readlines()[-1])["items"])
each = int(os.environ["KERNEL_US"])
with open(sys.argv[start - 1].replace("--output=", "") + SUFFIX, "w") as log:
    print(os.environ.get("WARNING", ""), file=log)
    print("Time (%),Total Time (us),Instances,Avg (us),Name", file=log)
    print(f"100.0,{{calls * each}},{{calls}},{{each}},{GEMM.name}", file=log)
"""


def shares(a, b, gpus=1):
    """By component, where one item takes 1 ms on A and 2 ms on B, and each profile holds 100."""
    made = cases.comparison("a", "b", 1.0, 2.0, "gemm")
    states = tuple(Clocks(index, "Stand-in", "535.1", *[None] * 5) for index in range(gpus))
    seen = replace(made.a_observed, gpus=states, project="mxnet-cu100")
    sides = Sides(replace(made, a_observed=seen, b_observed=seen), (None, None))
    found = changes.compare(*(reading.parse(forms.nvprof(rows)) for rows in (a, b)), 1.0)
    spots = profiler.as_profile(sides, capture.Captured(found, 100)).spots
    whole = Slice.of(tuple(Profile(sides.seconds[at], spots[at], 0, 0) for at in (0, 1)))
    return {name: round(part.share, 2) for name, part in whole.by(lambda s: s.component).items()}


def slowed(row):
    return row._replace(avg_us=row.avg_us + 1000)


def test_a_kernels_change_is_a_spot_of_its_library():
    assert shares([GEMM, OWN, RNN], [slowed(GEMM), OWN, RNN]) == {"cublas": 1}
    assert shares([GEMM, OWN, RNN], [GEMM, slowed(OWN), RNN]) == {"mxnet": 1}
    assert shares([GEMM, OWN, RNN], [GEMM, OWN, slowed(RNN)]) == {"cudnn": 1}
    assert shares([GEMM, OWN], [GEMM, OWN]) == {}


def test_kernels_on_several_gpus_at_once_are_not_counted_twice():
    assert shares([GEMM, OWN], [slowed(GEMM), OWN], gpus=2) == {"cublas": 0.5}


@pytest.mark.parametrize("experiments", [True, False])
def test_the_cublas_that_a_side_loaded_is_a_cause_and_the_probe_is_offered(
    explain, tmp_path, monkeypatch, experiments
):
    """The stand-in sleeps where cuBLAS would compute, and the made-up kernels agree with it."""
    standin_gpu.install(tmp_path / "driver", monkeypatch)
    monkeypatch.setattr("wheelgap.measure.runner.LOAD_SECONDS", 0.02)
    sides = []
    for version, us in (("9.2", 1000), ("10.0", 20000)):
        source = sleeping("cublasCreate_v2", us)
        library = compile_library(tmp_path / f"libcublas.so.{version}", source)
        loads = "import ctypes; work = ctypes.CDLL(__path__[0] + '/libcublas.so.9').cublasCreate_v2"
        files = {"demo/__init__.py": loads, "demo/libcublas.so.9": library}
        wheel = build_wheel(tmp_path / version, files)
        sides.append(
            Side(version, wheel, variables={"LD_LIBRARY_PATH": os.environ["LD_LIBRARY_PATH"]})
        )
    rows = [GEMM, OWN], [GEMM._replace(avg_us=GEMM.avg_us + 19000), OWN]
    found = changes.compare(*(reading.parse(forms.nvprof(each)) for each in rows), 1.0)
    monkeypatch.setattr(capture, "measure", lambda case: capture.Captured(found, 100))
    script = "import ctypes, demo\nctypes.CDLL('libcuda.so.1')\ndef turn(c): c.device, demo.work()"

    gap = explain(script, sides, device="gpu", experiments=experiments)

    (cause,) = gap.causes
    assert (cause.component, cause.status) == ("cublas", "confirmed" if experiments else "likely")
    assert GEMM.name in cause.summary
    assert gap.kernels == found and gap.probe.startswith("wheelgap cublas ")


@pytest.mark.parametrize(
    ("name", "owner"),
    [
        ("void cutlass::Kernel<cutlass_80_simt_sgemm_128x64_8x5_tn_align1>(T1::Params)", "cublas"),
        ("void cutlass::Kernel<cutlass_tensorop_s1688wgrad_optimized_tf32>(T1::Params)", "cudnn"),
        ("void xmma_new::gemm::kernel<xmma_new::implicit_gemm::fprop::Traits>(Params)", "cudnn"),
        ("void op_generic_tensor_kernel<2, float, cudnnGenericOp_t=0>(float*)", "cudnn"),
        ("void mxnet::op::mxnet_generic_kernel<mxnet::op::wgrad_gemm>(int)", "own"),
    ],
)
def test_a_shared_template_belongs_to_the_library_in_its_arguments(name, owner):
    assert names.owner(name) == owner


@pytest.fixture
def no_toolkit(monkeypatch, tmp_path):
    monkeypatch.setattr(capture, "_TOOLKIT", "")
    monkeypatch.delenv("CUDA_PATH", raising=False)
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "toolkit"))
    monkeypatch.setenv("PATH", str(tmp_path))


def test_without_a_profiler_it_says_so(no_toolkit):
    with pytest.raises(EnvironmentLacks, match="neither nsys nor nvprof"):
        capture.measure(cases.comparison("a", "b", 1, 2))


@pytest.mark.parametrize(
    ("working", "end"),
    [("nsys", "--capture-range-end=stop"), ("nsys", "--stop-on-range-end=false"), ("nvprof", "")],
)
def test_each_side_is_captured_by_the_first_profiler_that_works(
    no_toolkit, tmp_path, monkeypatch, working, end
):
    monkeypatch.setattr(capture, "_SECONDS", 0.2)
    standin_gpu.program(tmp_path / "nsys", "#!/bin/sh\necho too old a driver\n")
    suffix = repr(".nsys-rep" if working == "nsys" else "")
    folder = tmp_path if working == "nsys" else tmp_path / "toolkit/bin"
    profiler = PROFILER.replace("SUFFIX", suffix).replace("END", repr(end))
    standin_gpu.program(folder / working, profiler)
    (script := tmp_path / "work.py").write_text(
        "import os, time\ndef turn(context): time.sleep(int(os.environ['KERNEL_US']) / 1e6)"
    )
    python = type(tmp_path)(sys.executable)
    sides = [Side(us, python, variables={"KERNEL_US": us}) for us in ("200", "800")]
    made = cases.comparison(*sides, 0.2, 0.8, str(script))

    captured = capture.measure(made)

    (change,) = captured.changes.kernels
    assert (change.name, change.ratio, change.calls_ratio) == (GEMM.name, 0.25, None)
    assert change.change_us / captured.items == pytest.approx(600)

    sides[0].variables["WARNING"] = "Warning: 512 records were dropped"
    with pytest.raises(ToolFailed, match="profile of A is incomplete: 512 records"):
        capture.measure(made)


# With its launch, the kernel takes KERNEL_US.
LAUNCHING = """
import os, torch
def turn(context):
    torch.cuda._sleep(2000 * (int(os.environ["KERNEL_US"]) - 5))
    torch.cuda.synchronize()
"""


@pytest.fixture
def pytorch(tmp_path, monkeypatch):
    """The variables with which a side finds the stand-ins for PyTorch and the driver."""
    standin_gpu.install(tmp_path / "driver", monkeypatch)
    standin_gpu.pytorch(tmp_path / "site")
    return {"PYTHONPATH": str(tmp_path / "site"), "LD_LIBRARY_PATH": str(tmp_path / "driver")}


def test_where_nsys_makes_no_report_a_side_that_loaded_pytorch_is_traced_by_it(
    pytorch, no_toolkit, tmp_path, monkeypatch
):
    monkeypatch.setattr(capture, "_SECONDS", 0.01)
    monkeypatch.setattr(capture, "_TRACE_SECONDS", 0.05)
    streaming = PROFILER.replace("SUFFIX", "'.qdstrm'").replace("END", "'--capture-range-end=stop'")
    standin_gpu.program(tmp_path / "nsys", streaming)
    (script := tmp_path / "work.py").write_text(LAUNCHING)
    python = type(tmp_path)(sys.executable)
    sides = [Side(us, python, variables={"KERNEL_US": us, **pytorch}) for us in ("200", "800")]
    made = cases.comparison(*sides, 0.2, 0.8, str(script))
    loaded = {
        name: replace(getattr(made, name), libraries=("/site/torch/lib/libtorch_cuda.so",))
        for name in ("a_observed", "b_observed")
    }
    case = replace(made, **loaded)

    captured = capture.measure(case)

    (change,) = captured.changes.kernels
    assert (change.name, change.ratio, change.calls_ratio) == ("spin_kernel(long)", 0.25, None)
    assert change.a.calls == captured.items

    sides[1].variables["STANDIN_MOST_EVENTS"] = "1"
    with pytest.raises(ToolFailed, match=r"(?s)nsys: It recorded a stream.*of B is incomplete"):
        capture.measure(case)
