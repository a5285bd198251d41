"""A stored JSON document back into its record, or a message that says why it is none."""

import contextlib
import json
import math
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from wheelgap.errors import BadInput
from wheelgap.pipeline import migrations
from wheelgap.report.overview import Stored
from wheelgap.report.run_record import Measurements, Run
from wheelgap.system import records


def read(path: Path) -> Stored:
    """A run, or what `bench --out` or `explain --out` stored."""
    try:
        stored: Stored = migrations.upgrade(_decode(path))
        _check(stored)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not a stored run, or is damaged: {error}.") from None
    return stored


def _decode(path: Path) -> Any:
    text = path.read_bytes()
    # Straight into records, which takes a fraction of the time and memory on a large run.
    with contextlib.suppress(msgspec.DecodeError, UnicodeError):
        raw = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
        stated = msgspec.json.decode(raw["format"]) if "format" in raw else records.FORMAT
        return msgspec.json.decode(text, type=_kind(path, stated, raw), dec_hook=records.decoded)
    # Python's own reader also takes a byte-order mark, UTF-16, and paths that are not UTF-8.
    data = json.loads(text, parse_constant=_refuse)
    fields = data if isinstance(data, dict) else {}
    return records.convert(data, _kind(path, fields.get("format", records.FORMAT), fields))


def _kind(path: Path, stated_format: object, fields: dict[str, Any]) -> type[Any]:
    if stated_format != records.FORMAT:
        raise BadInput(
            f"{path} has format {stated_format}, and this wheelgap reads format "
            f"{records.FORMAT}. Upgrade wheelgap."
        )
    # These hold comparisons too, but shown as mere timings they would lose their answer.
    for command, field in (("check", "passed"), ("bisect", "steps"), ("cublas", "builds")):
        if field in fields:
            raise BadInput(
                f"{path} is from `{command}`. Give one from `run`, `bench` or `explain`."
            )
    is_timings = fields.keys() & {"comparisons", "gaps"} and not fields.keys() & {"id", "gate"}
    return Measurements if is_timings else Run


def _check(stored: Stored) -> None:
    """Refuse values that have the right type, and that no measurement can have given."""
    if isinstance(stored, Run):
        datetime.fromisoformat(stored.started)
    for each in (*stored.comparisons, *(gap.comparison for gap in stored.gaps)):
        ends = () if each.interval == (None, None) else each.interval
        figures = (each.ratio, each.a_seconds, each.b_seconds, each.margin, *ends)
        if not all(figure and 0 < figure < math.inf for figure in figures):
            raise ValueError(f"{each.b} on {each.workload} has an impossible time or ratio")


def _refuse(constant: str) -> None:
    raise ValueError(f"it holds {constant}")
