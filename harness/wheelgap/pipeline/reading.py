"""A stored JSON document back into its record, or a message that says why it is none."""

import contextlib
import json
import math
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from wheelgap.causes.bisection.model import Bisected
from wheelgap.errors import BadInput
from wheelgap.gate.model import Result
from wheelgap.pipeline import migrations
from wheelgap.report.overview import Stored
from wheelgap.report.run_record import Measurements, Run
from wheelgap.system import records

Document = Stored | Result | Bisected


def read(path: Path) -> Document:
    """A run, or what `--out` stored for `bench`, `explain`, `bisect` or `check`."""
    try:
        stored: Document = migrations.upgrade(_decode(path))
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
    # It holds comparisons too, but shown as mere timings they would lose their answer.
    if "builds" in fields:
        raise BadInput(f"{path} is from `cublas`. Give one from `run`, `bench` or `explain`.")
    if fields.keys() & {"passed", "steps"}:
        return Result if "passed" in fields else Bisected
    is_timings = fields.keys() & {"comparisons", "gaps"} and not fields.keys() & {"id", "gate"}
    return Measurements if is_timings else Run


def _check(stored: Document) -> None:
    """Refuse values that have the right type, and that no measurement can have given."""
    if isinstance(stored, Run):
        datetime.fromisoformat(stored.started)
    gaps = stored.steps if isinstance(stored, Bisected) else getattr(stored, "gaps", ())
    for each in (*stored.comparisons, *(gap.comparison for gap in gaps)):
        ends = () if each.interval == (None, None) else each.interval
        figures = (each.ratio, each.a_seconds, each.b_seconds, each.margin, *ends)
        if not all(figure and 0 < figure < math.inf for figure in figures):
            raise ValueError(f"{each.b} on {each.workload} has an impossible time or ratio")


def _refuse(constant: str) -> None:
    raise ValueError(f"it holds {constant}")
