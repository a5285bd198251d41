"""Made-up GPU profiles, in each form that nvprof and Nsight Systems print."""

import csv
import io
from typing import NamedTuple

COPY = "[CUDA memcpy DtoH]"


class Row(NamedTuple):
    name: str
    calls: int
    avg_us: float
    spread: float = 0.05  # of the shortest and the longest call

    @property
    def times(self):
        """The total, the average, the minimum and the maximum."""
        return [self.avg_us * f for f in (self.calls, 1, 1 - self.spread, 1 + self.spread)]


API_CALLS = [Row("cudaStreamSynchronize", 900, 4100.5), Row("cudaLaunchKernel", 2700, 8.25)]


def _shares(rows):
    whole = sum(row.times[0] for row in rows)
    return [(100 * r.times[0] / whole, r) for r in sorted(rows, key=lambda r: -r.times[0])]


def _scaled(us):
    size, unit = next(u for u in ((1e6, "s"), (1e3, "ms"), (1, "us"), (1e-3, "ns")) if us >= u[0])
    return f"{us / size:#.6g}{unit}"


def _nvprof_row(share, row):
    total, *each = map(_scaled, row.times)
    return f"{share:7.2f}% {total:>9} {row.calls:9}  {'  '.join(each)}  {row.name}"


def _csv(rows):
    csv.writer(stream := io.StringIO(), lineterminator="\n").writerows(rows)
    return stream.getvalue()


def nvprof(rows):
    lines = ["==41== NVPROF is profiling process 41, command: python fc.py"]
    lines += ["==41== Profiling result:"]
    lines += ["            Type  Time(%)      Time     Calls       Avg       Min       Max  Name"]
    for label, own in (("GPU activities:", rows), ("API calls:", API_CALLS)):
        for at, (share, row) in enumerate(_shares(own)):
            lines.append(f"{'' if at else label:>16} {_nvprof_row(share, row)}")
    return "\n".join(lines) + "\n"


def old_nvprof(rows):
    header = "Time(%)      Time     Calls       Avg       Min       Max  Name"
    return "".join(
        "\n".join(
            [f"==41== {title}:", header, *(_nvprof_row(*each) for each in _shares(own)), "\n"]
        )
        for title, own in (("Profiling result", rows), ("API calls", API_CALLS))
    )


def nvprof_csv(rows):
    lines = ["==41== Profiling result:", '"Type","Time(%)","Time","Calls","Avg","Min","Max","Name"']
    lines += [",%,ms,,us,us,us,"]
    for label, own in (("GPU activities", rows), ("API calls", API_CALLS)):
        for share, row in _shares(own):
            total, *each = row.times
            figures = f"{share:f},{total / 1e3:f},{row.calls},{','.join(f'{t:f}' for t in each)}"
            lines.append(f'"{label}",{figures},"{row.name}"')
    return "\n".join(lines) + "\n"


def _nsys_tables(rows, group):
    """The title, the count's column, the name's column and the cells of each report."""
    copies = [r._replace(name=r.name.replace("DtoH", "Device-to-Host")) for r in rows]
    for *titles, own in (
        ("NVTX Range Summary (nvtx_sum)", "Instances", "Range", [Row("step", 9, 7000.0)]),
        ("OS Runtime Summary (osrt_sum)", "Num Calls", "Name", [Row("poll", 70, 9e4)]),
        ("CUDA API Summary (cuda_api_sum)", "Num Calls", "Name", API_CALLS),
        ("CUDA GPU Kernel Summary", "Instances", "Name", [r for r in rows if r.name[0] != "["]),
        ("CUDA GPU MemOps Summary", "Count", "Operation", [r for r in copies if r.name[0] == "["]),
    ):
        cells = []
        for share, row in _shares(own):
            total, avg, least, most = (1e3 * each for each in row.times)
            whole = [f"{each:{group}.0f}" for each in (total, row.calls, least, most)]
            mean, deviation = f"{avg:{group}.1f}", f"{avg * row.spread / 3:{group}.1f}"
            cells.append([f"{share:.1f}", *whole[:2], mean, mean, *whole[2:], deviation, row.name])
        yield *titles, cells


def _nsys_header(count, name):
    each = [f"{title} (ns)" for title in ("Avg", "Med", "Min", "Max", "StdDev")]
    return ["Time (%)", "Total Time (ns)", count, *each, name]


def _columns(header, cells):
    table = [header, ["-" * len(title) for title in header], *cells]
    return "".join(" ".join([*(f"{c:>14}" for c in row[:-1]), "", row[-1]]) + "\n" for row in table)


def nsys(rows):
    tables = [
        f"Processing [run.sqlite] with [report.py]...\n\n ** {title}:\n\n"
        + _columns(_nsys_header(count, name), cells)
        for title, count, name, cells in _nsys_tables(rows, ",")
    ]
    sizes = ["Total (MB)", "Count", "Avg (MB)", "Min (MB)", "Max (MB)", "Operation"]
    return "\n".join([*tables, _columns(sizes, [["8.000", "2", "4.000", "4.000", "4.000", COPY]])])


def nsys_csv(rows):
    return "\n".join(
        "Processing [run.sqlite] with [report.py]...\n" + _csv([_nsys_header(count, name), *cells])
        for _, count, name, cells in _nsys_tables(rows, "")
    )


def old_nsys(rows):
    old = {"Num Calls": "Calls", "Count": "Operations", "Operation": "Name"}
    each = "Average", "Minimum", "Maximum"
    return "\n".join(
        "CUDA Statistics (nanoseconds)\n\n"
        + _columns(
            ["Time(%)", "Total Time", old.get(count, count), *each, old.get(name, name)],
            [[*row[:4], *row[5:7], row[-1]] for row in cells],
        )
        for _, count, name, cells in _nsys_tables(rows, "")
    )


FORMS = (nvprof, old_nvprof, nvprof_csv, nsys, nsys_csv, old_nsys)
