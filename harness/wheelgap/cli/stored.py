"""What `run` and `merge` print of the run that they have stored."""

from pathlib import Path

from wheelgap.cli import common
from wheelgap.pipeline import store
from wheelgap.report import run_terminal
from wheelgap.report.run_record import Run
from wheelgap.system.text import printable


def show(run: Run, out: Path, *, as_json: bool) -> int:
    """Print the answer, and return the exit code."""
    if as_json:
        common.show(store.document(run))
    else:
        reports = "".join(f"Full report: {path}\n" for path in store.reports(out, run.id))
        common.show(printable(f"{run_terminal.render(run)}\n\n{reports}"))
    return run.exit_code
