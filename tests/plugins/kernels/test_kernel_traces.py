"""Made-up traces, in the form that PyTorch's profiler writes."""

import contextlib
import gzip
import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.plugins.kernels import gpu_profiles as forms
from wheelgap.errors import BadInput
from wheelgap.plugins.gpu.kernels import changes, reading, traces

GEMM = "sm90_xmma_gemm_f32f32_f32f32_f32_tn_n_tilesize128x64x8"
SCALE = "void at::native::elementwise_kernel<128, 2>(int, float*)"
# None of these is time on the GPU, though an annotation spans some.
OTHERS = [
    {"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "dur": 900},
    {"ph": "X", "cat": "gpu_user_annotation", "name": "ProfilerStep#1", "dur": 9000},
    {"ph": "X", "cat": "cpu_op", "name": "aten::mm", "dur": 700.5, "args": {"Ev Idx": 1}},
    {"ph": "f", "cat": "ac2g", "name": "ac2g", "id": 5, "bp": "e"},
    {"ph": "M", "name": "process_name", "pid": "Spans", "args": {"name": "python"}},
]


def calls(category, name, *durations):
    return [{"ph": "X", "cat": category, "name": name, "ts": 1.5, "dur": us} for us in durations]


def trace(*events):
    whole = {"schemaVersion": 1, "displayTimeUnit": "ms", "traceEvents": [*OTHERS, *events]}
    return f"\n{json.dumps(whole, indent=2)}".encode()


def step(gemm_us):
    return trace(
        *calls("kernel", GEMM, gemm_us - 1, gemm_us, gemm_us + 1),
        *calls("kernel", SCALE, 4.5, 4.5, 4.5),
        *calls("gpu_memcpy", "Memcpy DtoH (Device -> Pinned)", 10),
        *calls("gpu_memcpy", "Memcpy DtoH (Device -> Pageable)", 30),
        *calls("gpu_memset", "Memset (Device)", 2),
    )


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("traces") / "trace.json"

    def written(content):
        path.write_bytes(content)
        return reading.read(path)

    return written


def test_kernels_compares_two_traces_of_which_one_is_gzipped(wheelgap, tmp_path):
    (tmp_path / "a.json").write_bytes(step(100))
    (tmp_path / "b.json.gz").write_bytes(gzip.compress(step(250)))

    code, out, _ = wheelgap("kernels", tmp_path / "a.json", tmp_path / "b.json.gz", "--json")

    found = json.loads(out)
    assert code == 0
    assert [(k["name"], k["ratio"], k["verdict"]) for k in found["kernels"]] == [
        (GEMM, 0.4, "slower"),
        (SCALE, 1.0, "same"),
    ]
    assert list(found["kernels"][0]["a"].values()) == [3, 100, 300, 99, 101, 1]
    copies = {each["name"]: each["a"]["total_us"] for each in found["copies"]}
    assert copies == {forms.COPY: 40, "[CUDA memset]": 2}


def test_a_trace_can_be_set_beside_another_tools_summary(read):
    rows = [forms.Row(GEMM, 3, 100), forms.Row(SCALE, 3, 4.5), forms.Row(forms.COPY, 2, 20)]
    found = changes.compare(reading.parse(forms.nvprof(rows)), read(step(200)))
    assert [each.ratio for each in found.kernels] == [0.5, 1.0]
    assert (forms.COPY, 1.0) in [(each.name, each.ratio) for each in found.copies]


def test_an_old_trace_that_is_a_bare_list_is_read(read):
    found = read(json.dumps(calls("Kernel", GEMM, 7) + calls("Memcpy", "Memcpy HtoD", 3)).encode())
    assert ([*found.kernels.rows], [*found.copies.rows]) == ([GEMM], ["[CUDA memcpy HtoD]"])


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (trace(), "no GPU kernel in it. Write it with"),
        (trace(*calls("gpu_memcpy", "Memcpy HtoD", 3)), "only copies"),
        (trace(*calls("kernel", GEMM, -1)), "no usable duration"),
        (trace(*calls("kernel", GEMM, None)), "no usable duration"),
        (b'{"kernels": []}', "not a whole Chrome trace.*traceEvents"),
        (gzip.compress(step(9), mtime=0)[:-20], "not a whole Chrome trace"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_trace_that_will_not_do_is_refused(read, content, said):
    with pytest.raises(BadInput, match=said):
        read(content)


def test_a_trace_past_the_limit_is_refused_however_well_it_packs(read, monkeypatch):
    monkeypatch.setattr(traces, "_MOST_BYTES", 1 << 20)
    with pytest.raises(BadInput, match="over 1 MB"):
        read(gzip.compress(b" " * (2 << 20)))


@given(st.integers(0, len(step(9)) - 1))
def test_a_trace_that_is_cut_anywhere_is_refused(read, at):
    with pytest.raises(BadInput):
        read(step(9)[:at])


@given(st.integers(0, len(step(9)) - 1), st.binary(min_size=1, max_size=3), st.booleans())
def test_a_damaged_trace_is_read_or_refused(read, at, noise, is_packed):
    whole = gzip.compress(step(9), mtime=0) if is_packed else step(9)
    at %= len(whole)
    with contextlib.suppress(BadInput):
        found = read(whole[:at] + noise + whole[at + len(noise) :])
        assert all(0 <= each.total_us < math.inf for each in found.kernels.rows.values())
