"""`wheelgap doctor`"""

import argparse
from collections.abc import Sequence

from wheelgap.cli import common, readiness
from wheelgap.cli.readiness import Check
from wheelgap.errors import EnvironmentLacks
from wheelgap.system import devices, progress

_STATES = {True: "ok", False: "missing", None: "unknown"}


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_output_options(parser)


def execute(args: argparse.Namespace) -> int:
    with progress.step("Checking this machine"):
        checks = readiness.check_all()
    ready = all(check.ok for check in checks if check.required)
    lines = [_answer(checks), "", *map(_row, checks)]
    common.emit(args, "\n".join(lines), ready=ready, checks=checks)
    return 0 if ready else EnvironmentLacks.exit_code


def _answer(checks: Sequence[Check]) -> str:
    lacking = [check.name for check in checks if check.required and not check.ok]
    if not lacking:
        passed = {devices.CPU.name, *(check.name for check in checks if check.ok)}
        usable = (each.title for each in devices.known().values() if each.name in passed)
        where = f"on the {' and the '.join(usable)}"
        return f"This machine can build, inspect, gate and time wheels, {where}."
    if {*lacking} <= {"index", "conda-forge"}:
        return (
            f"Without {' and '.join(lacking)}, this machine works only with what its cache holds."
        )
    return f"This machine is not ready for a first run. Mend: {', '.join(lacking)}."


def _row(check: Check) -> str:
    start = f"  {_STATES[check.ok]:<8} {check.name:<14}"
    if check.ok:
        return start + check.detail
    detail = (" " * len(start) + line.strip() for line in check.detail.splitlines())
    return "\n".join([f"{start}needed for {check.needed_for}", *detail])
