"""A table's figures in microseconds, whatever the units and the locale that wrote them."""

import math
import re

from wheelgap.causes.kernels.model import Usage
from wheelgap.causes.kernels.tables import TIMES, UNIT, Table

_MICROSECONDS = {"n": 1e-3, "u": 1.0, "µ": 1.0, "μ": 1.0, "m": 1e3, "s": 1e6}
_CELL = re.compile(rf"(.*?)\s*({UNIT}|%)?")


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
