"""The options of the commands that measure."""

import argparse
from collections.abc import Sized
from pathlib import Path

from wheelgap import options
from wheelgap.errors import EnvironmentLacks
from wheelgap.measure import catalog, data
from wheelgap.measure.model import BUDGET_SECONDS, MARGIN, Measuring
from wheelgap.system import devices

_WORKLOAD_HELP = (
    "A workload is a built-in name, a Python statement, a script's path, or a file or folder of "
    "benchmarks for pytest-benchmark, pytest-codspeed or asv. A statement is timed "
    "as timeit does: --setup 'import numpy as np; a = np.arange(9999)' --workload 'np.sort(a)'. "
    "A script needs one function, turn(state), which does a little work, waits for it to finish "
    "and returns how many items that was (None is one). It may add setup(context), which returns "
    "the state; sample(context), which returns an output to compare between the sides; and "
    "STAGES = ('read', 'resize'), with each step under `if context.includes(name)`, so that "
    "explain places a gap by stage."
)
SIDE_HELP = "a target, with any settings: TARGET@name=value,env.NAME=value,threads=N"


def add_options(
    parser: argparse.ArgumentParser,
    *,
    budget: float | None = BUDGET_SECONDS,
    budget_help: str = "for each comparison",
) -> None:
    """Add the options that say what to time and how. `budget` is the default of --budget."""
    group = parser.add_argument_group("measuring", _WORKLOAD_HELP)
    names = ", ".join(catalog.built_in())
    group.add_argument(
        "--workload",
        dest="workloads",
        action="append",
        metavar="WORKLOAD",
        help=f"a statement, a script or suite, or one of {names}; may be repeated. A name's "
        "arguments follow a colon: NAME:argument=value,argument=value"
        if names
        else "a statement, or the path of a script or suite; may be repeated",
    )
    group.add_argument(
        "--select",
        action="append",
        metavar="PATTERN",
        help="only the benchmarks of a suite whose names hold this, in which * stands for "
        "anything; may be repeated",
    )
    group.add_argument(
        "--command",
        dest="commands",
        action="append",
        metavar="WORDS",
        help="a whole shell command to time, in which `python` and console scripts are the "
        "side's; may be repeated",
    )
    group.add_argument(
        "--setup",
        action="append",
        metavar="CODE",
        help="code to run once, untimed, before a statement; may be repeated, a line each",
    )
    group.add_argument(
        "--with",
        dest="requirements",
        action="append",
        metavar="REQUIREMENT",
        help="a further package, or a pin such as 'numpy<2', for every side that is timed; may be "
        "repeated",
    )
    group.add_argument("--device", choices=tuple(devices.known()), type=str.lower)
    group.add_argument(
        "--threads",
        metavar="N[,N…]",
        help="thread counts; a wheel's own cap is lifted, as far as the cores (default: 1, and "
        "every core with the cap left as it is)",
    )
    group.add_argument(
        "--sustain",
        metavar="RATE",
        help="estimate the threads that each wheel needs for so many items a second, where the "
        "workload can",
    )
    group.add_argument(
        "--data",
        type=Path,
        metavar="PATH",
        help=f"{', or '.join(each.accepts for each in data.kinds()) or 'data'} to time on",
    )
    suites = ". A suite counts as one, and by default takes as long as it needs"
    add_limits(group, budget=budget, budget_help=budget_help, suites=suites)
    parser.set_defaults(budget=None)  # so that each command can tell whether one was given


def add_limits(
    group: argparse._ActionsContainer,
    *,
    budget: float | None = BUDGET_SECONDS,
    budget_help: str = "for each comparison",
    suites: str = "",
) -> None:
    """Add only --budget and --margin."""
    group.add_argument(
        "--budget",
        default=budget,
        metavar="SECONDS",
        help=f"the most time to spend measuring, {budget_help}"
        + (f" (default: {budget:g})" if budget else "")
        + suites,
    )
    group.add_argument(
        "--margin",
        metavar="PERCENT",
        help=f"the gap that still counts as the same speed (default: {100 * MARGIN:g})",
    )


def read(args: argparse.Namespace) -> Measuring:
    """The options that `add_options` or `add_limits` added. Raises `BadInput`."""
    return options.measuring(**{name: getattr(args, name, None) for name in options.NAMES})


def exit_code(results: Sized) -> int:
    """0 if anything that was asked for was measured, whatever the verdict, and otherwise 3."""
    return 0 if results else EnvironmentLacks.exit_code
