"""The tables in a profiler's output, as rows under their columns, and the figures in them."""

import csv
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from wheelgap.plugin import Usage
from wheelgap.plugins.gpu.kernels import names

UNIT = r"(?:[nuµμm]?s(?:ec)?)"
LABEL = r"GPU[ ]activities|API[ ]calls|Range|Open(?:ACC|MP)[ ]\(\w+\)"
TIMES = ("total", "avg", "min", "max", "stddev")

# The column titles of nvprof and of every release of `nsys stats`, longer ones first.
_TITLES = {
    "time(%)": "percent",
    "time (%)": "percent",
    "total time": "total",
    "time": "time",
    "num calls": "api calls",
    "calls": "calls",
    "instances": "instances",
    "operations": "count",
    "count": "count",
    "average": "avg",
    "avg": "avg",
    "med": "median",
    "minimum": "min",
    "min": "min",
    "maximum": "max",
    "max": "max",
    "stddev": "stddev",
    "gridxyz": "xyz",
    "blockxyz": "xyz",
    "type": "type",
    "category": "category",
    "operation": "operation",
    "name": "name",
    "range": "host",
    "style": "host",
    "source": "host",
}
_TITLE = re.compile(
    rf"(?<!\w)({'|'.join(map(re.escape, _TITLES))})(?!\w)(?: ?\(({UNIT})\))?", flags=re.I
)
_BETWEEN = r'[\s,;|"]+'
_TIME = rf"\d[\d.,]{{0,30}}{UNIT}"
# Each time carries its unit, so such a row needs no header.
_NVPROF_ROW = re.compile(
    rf"(?<![\d.])(?P<percent>\d+(?:[.,]\d+)?)%{_BETWEEN}(?P<total>{_TIME}){_BETWEEN}"
    rf"(?P<calls>\d+){_BETWEEN}(?P<avg>{_TIME}){_BETWEEN}(?P<min>{_TIME}){_BETWEEN}"
    rf"(?P<max>{_TIME})(?:{_BETWEEN}(?P<name>.*))?$"
)
_LABELLED = re.compile(rf'^[^a-z_<]{{0,60}}?({LABEL})"?\s*[:,;\t|](?=[\s"]*(?:\d|$))')
_GPU = "GPU activities"
_MICROSECONDS = {"n": 1e-3, "u": 1.0, "µ": 1.0, "μ": 1.0, "m": 1e3, "s": 1e6}
_CELL = re.compile(rf"(.*?)\s*({UNIT}|%)?")


@dataclass
class Table:
    """`columns` are named as the values of `_TITLES`; a row's `line` is its place in the file."""

    columns: tuple[str, ...] = ()
    units: dict[str, str] = field(default_factory=dict)
    separator: str | None = None
    rows: list[dict[str, str]] = field(default_factory=list)

    @property
    def is_nvprof(self) -> bool:
        return not {"instances", "count", "api calls"} & {*self.columns}


def find(lines: Iterable[str]) -> list[Table]:
    """Each row's `kind` is `gpu`, `copy` if only a copy counts, or `host`."""
    tables, label, in_range = [Table()], None, False
    for at, line in enumerate(lines):
        # nvprof lists the kernels of an NVTX range a second time under that range.
        if section := re.search(r"(NVTX|Profiling) result", line):
            label, in_range = None, section[1] == "NVTX"
        if (labelled := _LABELLED.search(line)) and labelled[1] != label:
            label, in_range = labelled[1], in_range or labelled[1] == "Range"
            tables.append(Table(tables[-1].columns, tables[-1].units, tables[-1].separator))
        if header := _header(line):
            tables.append(header)
        elif (row := _row(line, tables[-1])) and not in_range:
            tables[-1].rows.append({**row, "kind": _kind(row, tables[-1], label), "line": str(at)})
    return [table for table in tables if table.rows and not _lost_its_label(table)]


def _header(line: str) -> Table | None:
    if len(_TITLE.findall(line)) < 3 or re.search(r"\d[.,]?\d*\W+\d", line):
        return None
    for separator in "\t;|,":
        titles = [_TITLE.fullmatch(cell) for cell in _cells(line, separator)]
        if (table := _table(titles, separator)) and {"name", "operation"} & {*table.columns}:
            return table
    is_known = not _TITLE.sub("", line).strip()
    # A table of something else must still end the one before it.
    return (is_known and _table(list(_TITLE.finditer(line)), None)) or Table()


def _table(titles: list[re.Match[str] | None], separator: str | None) -> Table | None:
    columns = [_TITLES[title[1].lower()] if title else "other" for title in titles]
    if is_nsys := "total" in columns:
        renamed = {"time": "percent", "calls": "api calls"}
    else:
        renamed = {"time": "total"}
    columns = [renamed.get(column, column) for column in columns]
    if "total" not in columns:
        return None
    units = dict.fromkeys(TIMES, "ns") if is_nsys else {}
    units |= {c: title[2] for c, title in zip(columns, titles, strict=True) if title and title[2]}
    return Table(tuple(columns), units, separator)


def _row(line: str, table: Table) -> dict[str, str] | None:
    if found := _NVPROF_ROW.search(line):
        name = (found["name"] or "").rstrip('\t ,;|"')
        return {**found.groupdict(), "name": name}
    if table.separator and (row := _separated(line, table)):
        return row
    return None if table.is_nvprof else _spaced(line, table)


def _separated(line: str, table: Table) -> dict[str, str] | None:
    assert table.separator
    cells, count = _cells(line, table.separator), len(table.columns)
    if len(cells) > count and table.columns[-1] in ("name", "operation"):
        # The name was not quoted, and has the separator in it.
        rest = line.split(table.separator, count - 1)[-1]
        cells[count - 1 :] = [rest.strip(f' "{table.separator}')]
    if len(cells) < count - (table.columns[-1] == "other"):
        return None
    row = dict(zip(table.columns, cells, strict=False))
    if re.fullmatch(UNIT, row["total"]):  # nvprof's second line
        table.units |= {column: row[column] for column in TIMES if column in row}
        return None
    return _named(row)


def _spaced(line: str, table: Table) -> dict[str, str] | None:
    shapes = {"xyz": r"\d+\s+\d+\s+\d+", "category": r"[A-Z_]+"}
    cells = [shapes.get(c, rf"\d[\d.,]*(?:%| ?{UNIT})?") for c in table.columns[:-1]]
    found = re.match(r"\s*" + "".join(rf"({cell})\s+" for cell in cells) + r"(\S.*)", line)
    return _named(dict(zip(table.columns, found.groups(), strict=True))) if found else None


def _named(row: dict[str, str]) -> dict[str, str] | None:
    calls = next((row[c] for c in ("calls", "instances", "count", "api calls") if c in row), "")
    if not re.match(r"\d", calls) and not re.match(r"\d", row["total"]):
        return None
    return {**row, "calls": calls, "name": row.get("name", row.get("operation", "")).strip()}


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _kind(row: dict[str, str], table: Table, label: str | None) -> str:
    if "category" in row:
        return {"CUDA_KERNEL": "gpu", "MEMORY_OPER": "copy"}.get(row["category"], "host")
    if row.get("type"):
        return "gpu" if row["type"].rstrip(":") == _GPU else "host"
    if table.is_nvprof:
        return "unlabelled" if label is None else "gpu" if label == _GPU else "host"
    if {"host", "api calls"} & {*table.columns}:
        return "host"
    return "gpu" if {"instances", "name"} <= {*table.columns} else "copy"


def _lost_its_label(table: Table) -> bool:
    """Rows of API calls, pasted without the label that says so."""
    return any(row["kind"] == "unlabelled" and names.is_api_call(row["name"]) for row in table.rows)


def decimal_mark(table: Table) -> str:
    """The mark under which most rows can be read and add up: 1,234 alone could be either."""

    def sound_rows(mark: str) -> int:
        read = [usage(row, table, mark) for row in table.rows]
        shares = [percent(row, mark) is not None for row in table.rows]
        return sum(shares) + sum(1 + adds_up(each) for each in read if each)

    return max(",." if table.separator == ";" else ".,", key=sound_rows)


def usage(row: dict[str, str], table: Table, mark: str) -> Usage | None:
    """The row as it stands; None if its calls or its total cannot be read."""
    times = {c: _time(row[c], table.units.get(c), mark) for c in TIMES if c in row}
    # A count has no decimals, so its marks may group digits whatever those of the times do.
    counts = [n for each in (mark, *".,") if (n := _number(row["calls"], each)) and n.is_integer()]
    if not counts or (total := times.get("total")) is None:
        return None
    spread = times.get("min"), times.get("max"), times.get("stddev")
    return max(
        (Usage(int(n), times.get("avg") or total / n, total, *spread) for n in counts), key=adds_up
    )


def adds_up(each: Usage, tolerance: float = 0.05) -> bool:
    return math.isclose(each.avg_us * each.calls, each.total_us, rel_tol=tolerance)


def percent(row: dict[str, str], mark: str) -> float | None:
    value = _number(row.get("percent", "").rstrip("% "), mark)
    return value if value is not None and value <= 100 else None


def _time(cell: str, column_unit: str | None, mark: str) -> float | None:
    found = _CELL.fullmatch(cell)
    if not found or (value := _number(found[1], mark)) is None:
        return None
    scale = _MICROSECONDS.get((found[2] or column_unit or " ")[0].lower())
    return float(f"{value * scale:.12g}") if scale else None


def _number(cell: str, mark: str) -> float | None:
    group = "[., ]".replace(mark, "")
    # Indian locales group by twos above the thousands.
    whole = rf"\d{{1,20}}|[1-9]\d{{0,2}}(?:{group}\d{{2,3}}){{0,6}}{group}\d{{3}}"
    if not re.fullmatch(rf"(?:{whole})(?:[{mark}]\d*)?(?:[eE][-+]?\d\d?)?", cell):
        return None
    return float(re.sub(group, "", cell).replace(mark, "."))
