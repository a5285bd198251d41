import csv
import io
import re
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.plugins.kernels import gpu_profiles as forms
from tests.plugins.kernels.gpu_profiles import COPY, FORMS, Row
from wheelgap.errors import BadInput
from wheelgap.plugins.gpu.kernels import changes, reading

ROWS = [
    Row("volta_sgemm_128x64_nt", 12000, 1234.5),
    Row("void mxnet::op::kernel<mxnet::Range, int=1, float*>(int, float const *)", 3000, 21.125),
    Row("std::enable_if<!T7, void>::type gemvx::kernel<int, float>(T13)", 40, 0.75),
    Row(COPY, 24000, 17.5),
]
SAVED = {
    "as printed": lambda text: text,
    "on one line": lambda text: text.replace("\n", " "),
    "squeezed": lambda text: f"Hi, here it is: {' '.join(text.split())} Any idea why?\n",
    "wrapped and quoted": lambda text: textwrap.indent(
        textwrap.fill(text, 72, break_long_words=False, break_on_hyphens=False), "> "
    ),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "tabs for spaces": lambda text: re.sub("  +", "\t", text),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "escaped": lambda text: text.replace("<", "&lt;").replace(">", "&gt;"),
}


def figures(summary):
    rows = summary.kernels.rows | summary.copies.rows
    return {name: (each.calls, each.avg_us) for name, each in rows.items()}


def expected(rows):
    return {row.name: (row.calls, pytest.approx(row.avg_us, rel=1e-3)) for row in rows}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_kernels_and_copies_and_nothing_else(form, saved):
    summary = reading.parse(SAVED[saved](form(ROWS)))
    assert figures(summary) == expected(ROWS)
    assert (list(summary.copies.rows), summary.notes) == ([COPY], ())


@pytest.mark.parametrize(("separator", "mark"), [(";", ","), (";", "."), ("\t", ","), (",", ",")])
@pytest.mark.parametrize("form", [forms.nvprof_csv, forms.nsys_csv])
@pytest.mark.parametrize("order", [1, -1])
def test_a_spreadsheet_may_change_the_separators_and_the_order_of_columns(
    form, separator, mark, order
):
    rows = [
        [cell.replace(".", mark) if cell[:1].isdigit() else cell for cell in row][::order]
        for row in csv.reader(form(ROWS).splitlines())
    ]
    csv.writer(stream := io.StringIO(), delimiter=separator).writerows(rows)
    assert figures(reading.parse(stream.getvalue())) == expected(ROWS)


@pytest.mark.parametrize("marks", [".,", "\u202f,", "'."])
def test_nsys_groups_digits_as_the_locale_does(marks):
    text = re.sub(r"(?<=\d)[,.](?=\d)", lambda m: marks[m[0] == "."], forms.nsys(ROWS))
    assert figures(reading.parse(text)) == expected(ROWS)


def test_calls_may_be_grouped_by_the_mark_of_the_other_columns_decimals():
    text = forms.nvprof_csv(ROWS).replace(",12000,", ",12.000,")
    assert figures(reading.parse(text)) == expected(ROWS)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_any_encoding_is_read(tmp_path, encoding):
    (path := tmp_path / "profile").write_bytes(
        forms.nvprof(ROWS).replace("us", "µs").encode(encoding)
    )
    assert figures(reading.read(path)) == expected(ROWS)


@pytest.mark.parametrize(
    "text",
    [
        "Time (%) Total Time (ms) Instances Avg (ms) GridXYZ BlockXYZ Name\n"
        "60.0 0.0150 6 0.003 8 1 1 128 1 1 gemm\n40.0 0.0100 4 0.003 16 1 1 64 1 1 gemm\n",
        "| Time (%) | Total Time (μs) | Instances | Avg (μs) | Name |\n|---|---|---|---|---|\n"
        "| 100.0 | 25.000 | 10 | 2.500 | gemm |\n",
        "Time\tTotal Time\tInstances\tAvg\tName\n100.0%\t0.025 ms\t10\t2.500 μs\tgemm\n",
        "Time (%),Total Time (ns),Instances,Avg (ns),Category,Operation\n"
        "75.0,75000,3,25000.0,CUDA_API,cudaMalloc\n25.0,25000,10,2500.0,CUDA_KERNEL,gemm\n",
        "100.00% 25.000us 10 2.5000us 2.0000us 3.0000us gemm\n",
        "GPU activities: 100.00% 25.000us 10 2.5000us 2.0000us 3.0000us gemm\n"
        '==9== NVTX result:\n==9== Range "step"\n'
        "Range: 100.00% 9.0000ms 1 9.0000ms 9.0000ms 9.0000ms step\n"
        "GPU activities: 100.00% 5.0000us 2 2.5000us 2.0000us 3.0000us gemm\n",
    ],
    ids=["by grid", "bordered", "from the viewer", "by category", "bare row", "NVTX ranges"],
)
def test_other_reports_count_each_kernel_once(text):
    assert figures(reading.parse(text)) == {"gemm": (10, 2.5)}


@given(
    form=st.sampled_from(FORMS),
    saved=st.sampled_from(["as printed", "on one line"]),
    calls=st.lists(st.integers(1, 10**5), min_size=4, max_size=4),
    times=st.lists(st.floats(0.5, 5e6), min_size=4, max_size=4),
)
def test_figures_of_any_size_survive(form, saved, calls, times):
    rows = [Row(row.name, *each) for row, *each in zip(ROWS, calls, times, strict=True)]
    assert figures(reading.parse(SAVED[saved](form(rows)))) == expected(rows)


@pytest.mark.parametrize("saved", ["as printed", "on one line"])
@pytest.mark.parametrize("form", FORMS)
def test_a_profile_cut_anywhere_shows_no_change_from_the_whole_one(form, saved):
    rows = [*ROWS, Row("volta_sgemm_128x64_nn", 12000, 300.0)]
    text = SAVED[saved](form(rows))
    whole = reading.parse(text)
    start = text.index(ROWS[0].name)
    for end in range(start, min(start + 700, len(text)), 17):
        if (cut := reading.parse(text[:end].rstrip())).kernels.rows:
            found = changes.compare(whole, cut)
            assert {c.verdict for c in found.kernels + found.copies} <= {"same", "unknown"}, end


def test_records_that_the_profiler_dropped_are_noted():
    summary = reading.parse(f"==41== Warning: 512 records were dropped.\n{forms.nvprof(ROWS)}")
    assert figures(summary) == expected(ROWS)
    assert "512 records were dropped" in summary.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (bytes(range(256)), "no kernel rows"),
        (forms.nvprof([]).encode(), "only API calls"),
        (forms.nsys([]).encode(), "no kernel rows"),
        (forms.nvprof(ROWS[-1:]).encode(), "only copies"),
        (forms.nvprof([]).splitlines()[-1].encode(), "no kernel rows"),
        (forms.nvprof_csv(ROWS).replace(",%,ms,,us,us,us,\n", "").encode(), "line of units"),
        (b"Start  Duration  Grid Size  Name\n1.2ms  5.0us  (1 1 1)  gemm [7]\n", "a trace"),
        (b"SQLite format 3\0", "a whole recording"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_without_kernel_rows_is_refused(tmp_path, content, message):
    (path := tmp_path / "profile").write_bytes(content)
    with pytest.raises(BadInput, match=message):
        reading.read(path)


@given(st.lists(st.sampled_from([*re.split(r"(\W)", forms.nvprof_csv(ROWS) + forms.nsys(ROWS))])))
def test_shuffled_pieces_raise_nothing_and_give_no_api_call(pieces):
    assert "cudaLaunchKernel" not in reading.parse("".join(pieces)).kernels.rows
