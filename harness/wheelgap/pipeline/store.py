"""Stored runs: one folder each, holding run.json, report.md and report.html."""

import os
import re
from datetime import datetime
from itertools import count
from pathlib import Path

from wheelgap.errors import BadInput, did_you_mean
from wheelgap.pipeline import reading
from wheelgap.report import summary
from wheelgap.report.run_record import Run
from wheelgap.system import progress, records

DEFAULT_FOLDER = Path("wheelgap-out")
RECORD = "run.json"
MARKDOWN = "report.md"
HTML = "report.html"
_STAGED = f"{RECORD}.staged"
_MEASUREMENTS = ("explain.json", "bench.json", "bisect.json", "check.json")


def prepare(out: Path) -> None:
    """Find out now, not after an hour of work, whether the results can be stored."""
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"Cannot create {out}: {error.strerror}. Choose another --out.") from None
    if not os.access(out, os.W_OK):
        raise BadInput(f"Cannot write to {out}. Choose another --out.")


def new_id(out: Path, started: datetime) -> str:
    """Create a new run's folder and return its name, such as "20250131-120000"."""
    stem = started.strftime("%Y%m%d-%H%M%S")
    for name in (f"{stem}-{number}" if number > 1 else stem for number in count(1)):
        try:
            (out / name).mkdir()
        except FileExistsError:
            continue
        break
    return name


def document(run: Run) -> str:
    """The text of a run's run.json."""
    return records.document(**records.plain(run), exit_code=run.exit_code)


def save(out: Path, run: Run) -> None:
    """Store a run with its reports. It is listed only once they are there, or have failed.

    The record is written first, so that no report can take the last of the disk from it.
    """
    folder = out / run.id
    records.write_atomically(folder / _STAGED, document(run))
    try:
        for name, render in ((MARKDOWN, summary.as_markdown), (HTML, _page)):
            try:
                records.write_atomically(folder / name, render(run))
            except Exception as error:
                progress.note(f"The run is stored, but without {name}: {error!r}")
    finally:
        (folder / _STAGED).replace(folder / RECORD)


def reports(out: Path, run_id: str) -> list[Path]:
    """The reports that a stored run has, the page first."""
    return [path for name in (HTML, MARKDOWN) if (path := out / run_id / name).is_file()]


def ids(out: Path) -> list[str]:
    """The stored runs, oldest first."""
    names = [path.parent.name for path in out.glob(f"*/{RECORD}")]
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(12), name))


def find(out: Path, typed: str | None) -> Path:
    """The record of a run given by id or by path; with neither, of the newest."""
    if typed:
        for path in (Path(typed), Path(typed, RECORD), out / typed / RECORD):
            if path.is_file():
                return path
    if not (stored := ids(out)):
        raise none_in(out, typed)
    if typed:
        raise BadInput(f"There is no run '{typed}' in {out}. {did_you_mean(typed, stored[-10:])}")
    return out / stored[-1] / RECORD


def none_in(out: Path, typed: str | None = None) -> BadInput:
    """The error for a folder that holds no run."""
    sought = f"Nothing is stored at '{typed}', and " if typed else ""
    return BadInput(
        f"{sought}{out} holds no stored run. Make one with `wheelgap run`, or give --out."
    )


def find_any(out: Path, typed: str | None) -> Path:
    """As `find`, or the document that another command stored in a folder without runs."""
    folder = Path(typed) if typed else out
    if typed and ids(folder) and not (folder / RECORD).is_file():
        return find(folder, None)
    if not (folder / RECORD).is_file() and not ids(folder):
        found = [path for name in _MEASUREMENTS if (path := folder / name).is_file()]
        if found:
            return max(found, key=lambda path: path.stat().st_mtime)
    return find(out, typed)


def load(path: Path) -> Run:
    """The run in a run.json of any release. Raises `BadInput` if it holds anything else."""
    stored = reading.read(path)
    if not isinstance(stored, Run):
        raise BadInput(f"{path} holds the timings of one command, not a whole run.")
    return stored


def _page(run: Run) -> str:
    # Only a run that is saved needs Jinja.
    from wheelgap.report import page

    return page.render(run)
