"""The options of the commands that measure."""

import argparse
import math
import re
from collections.abc import Sized
from pathlib import Path

from wheelgap.errors import BadInput, EnvironmentLacks
from wheelgap.measure import catalog, settings
from wheelgap.measure.model import (
    BUDGET_SECONDS,
    LEAST_MARGIN_PERCENT,
    MARGIN,
    MOST_SUSTAINED,
    Measuring,
)

_WORKLOAD_HELP = (
    "A workload is a built-in name, a Python statement or a script's path. A statement is timed "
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
    group = parser.add_argument_group("measuring", _WORKLOAD_HELP)
    group.add_argument(
        "--workload",
        action="append",
        metavar="WORKLOAD",
        help=f"a statement, a script's path, or one of {', '.join(catalog.built_in())}; may be "
        "repeated. A name's arguments follow a colon: NAME:argument=value,argument=value",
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
    group.add_argument("--device", choices=("cpu", "gpu"), default="cpu", type=str.lower)
    group.add_argument(
        "--threads",
        type=_thread_counts,
        metavar="N[,N…]",
        help="thread counts; a wheel's own cap is lifted, as far as the cores (default: 1, and "
        "every core with the cap left as it is)",
    )
    group.add_argument(
        "--sustain",
        type=_rate,
        metavar="IMAGES_PER_SECOND",
        help="estimate the decode threads that each wheel needs for this rate",
    )
    group.add_argument(
        "--data", type=Path, metavar="PATH", help="a .rec file or a folder of images to time on"
    )
    add_limits(group, budget=budget, budget_help=budget_help)


def add_limits(
    group: argparse._ActionsContainer,
    *,
    budget: float | None = BUDGET_SECONDS,
    budget_help: str = "for each comparison",
) -> None:
    group.add_argument(
        "--budget",
        type=_seconds,
        default=budget,
        metavar="SECONDS",
        help=f"the most time to spend measuring, {budget_help}"
        + (f" (default: {budget:g})" if budget else ""),
    )
    group.add_argument(
        "--margin",
        type=_margin,
        default=MARGIN,
        metavar="PERCENT",
        help=f"the gap that still counts as the same speed (default: {100 * MARGIN:g})",
    )


def read(args: argparse.Namespace) -> Measuring:
    """The options that `add_options` added, with any setup joined to its statements."""
    return Measuring(
        workloads=catalog.with_setup(tuple(args.workload or ()), "\n".join(args.setup or ())),
        device=args.device or "cpu",
        data=args.data,
        threads=args.threads or (),
        budget=args.budget,
        margin=args.margin,
        sustain=args.sustain,
        requirements=tuple(args.requirements or ()),
    )


def exit_code(results: Sized) -> int:
    """0 if anything that was asked for was measured, whatever the verdict, and otherwise 3."""
    return 0 if results else EnvironmentLacks.exit_code


def _thread_counts(text: str) -> tuple[int, ...]:
    try:
        return tuple(sorted({settings.thread_count(part) for part in text.split(",")}))
    except BadInput as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _seconds(text: str) -> float:
    if not 0 < (value := _number(text.removesuffix("s"))) < math.inf:
        raise argparse.ArgumentTypeError(f"'{text}' is not a time; give seconds, such as 60")
    return value


def _rate(text: str) -> float:
    # 5,200 is a rate with its thousands marked, and 5,2 is not.
    plain = text.replace(",", "") if re.fullmatch(r"\d{1,3}(,\d{3})+", text) else text
    if not 0 < (value := _number(plain)) <= MOST_SUSTAINED:
        raise argparse.ArgumentTypeError(f"'{text}' is not a rate; give images/s, such as 5200")
    return value


def _margin(text: str) -> float:
    if not LEAST_MARGIN_PERCENT <= (value := _number(text.removesuffix("%"))) < 100:
        raise argparse.ArgumentTypeError(f"'{text}' is not a percentage from 0.1 to 99, such as 3")
    return value / 100


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
