"""`wheelgap build`"""

import argparse
import os
import textwrap
from pathlib import Path

from wheelgap import builders, matrix
from wheelgap.builders import condabuild, delivery, own_builds
from wheelgap.builders.model import BuiltWheel, Failure
from wheelgap.cli import common
from wheelgap.errors import BadInput, BuildFailed
from wheelgap.matrix import projects
from wheelgap.targets import installation


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "cells",
        nargs="*",
        metavar="CELL",
        help="ids or patterns (default: the default cells), or a path: a project's folder "
        "to compile, or your own build to pack into a portable wheel",
    )
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument(
        "--solve",
        action="store_true",
        help="only render the cells' recipes and list the packages that would build them",
    )
    instead.add_argument(
        "--again",
        type=Path,
        metavar="WHEEL",
        help="build a wheel again from the inputs recorded in it, and compare the bytes",
    )
    common.add_options(parser, out="copy the wheels, and the JSON document, into DIR")


def execute(args: argparse.Namespace) -> int:
    if args.again:
        return _again(args)
    cells = _cells(args)
    if args.solve:
        return _solve(args, cells)
    builders.check_available(cells)
    outcomes = [builders.attempt(cell) for cell in cells]
    wheels = [one for one in outcomes if isinstance(one, BuiltWheel)]
    if args.out:
        inputs = [path for cell in cells for path in cell.files.values()]
        wheels = delivery.deliver(wheels, args.out, inputs)
    failed = [one for one in outcomes if isinstance(one, Failure)]
    lines = [f"{one.cell}  {'cached' if one.cached else 'new'}\n  {one.path}" for one in wheels]
    lines += [f"{one.cell}  failed\n  {one.reason}" for one in failed]
    common.emit(args, "\n".join(lines), wheels=wheels, failed=failed)
    return BuildFailed.exit_code if failed else 0


def _cells(args: argparse.Namespace) -> list[matrix.Cell]:
    """The cells to build. A path stands for a cell of its own, and needs no matrix."""
    if any(typed.startswith(installation.PREFIX) for typed in args.cells):
        raise BadInput("env:PYTHON is never packed. Give the folder of the package in it.")
    own = [typed for typed in args.cells if _is_path(typed)]
    cells = [own_builds.cell(Path(os.path.abspath(typed))) for typed in own]
    if (named := [typed for typed in args.cells if typed not in own]) or not own:
        cells += matrix.select(matrix.load(args.matrix), named)
    return cells


def _is_path(typed: str) -> bool:
    """Whether an argument is a path. A folder that is named like a cell is not taken for one."""
    is_like_an_id = any(typed.startswith(f"{route.name}-") for route in projects.all_routes())
    return os.sep in typed or (os.path.exists(typed) and not is_like_an_id)


def _solve(args: argparse.Namespace, cells: list[matrix.Cell]) -> int:
    wanted = {cell.id: builders.packages(cell) for cell in cells}
    distinct = {package.key: package for packages in wanted.values() for package in packages}
    answers = dict(zip(distinct, condabuild.solve(list(distinct.values())), strict=True))
    solved, lines = [], []
    for cell, packages in wanted.items():
        lines.append(f"{cell}  {'solved' if packages else 'compiles nothing'}")
        for package in packages:
            solved.append({"cell": cell, "recipe": package.recipe, **answers[package.key]})
            for environment, specs in answers[package.key].items():
                listed = ", ".join(spec.rpartition(" ")[0] for spec in specs)
                lines.append(f"  {package.recipe}, {environment}:")
                lines += textwrap.wrap(
                    listed,
                    100,
                    initial_indent="    ",
                    subsequent_indent="    ",
                    break_on_hyphens=False,
                )
    common.emit(args, "\n".join(lines), wheels=[], failed=[], solved=solved)
    return 0


def _again(args: argparse.Namespace) -> int:
    from wheelgap.builders import rebuilding

    if args.cells:
        raise BadInput("--again takes its cell from the wheel. Leave out the cell ids.")
    if args.out and args.out.resolve() == args.again.resolve().parent:
        raise BadInput(f"The new wheel would replace {args.again}. Give another --out.")
    found = rebuilding.rebuild(args.again, lambda: matrix.load(args.matrix).cells)
    (wheel,) = (
        delivery.deliver([found.wheel], args.out, [args.again]) if args.out else [found.wheel]
    )
    verdict = "the same bytes as" if found.identical else "differs from"
    lines = [f"{wheel.cell}  {verdict} {args.again}", str(wheel.path), *found.differences]
    compared = {"identical": found.identical, "differences": found.differences}
    common.emit(args, "\n  ".join(lines), wheels=[wheel], failed=[], again=compared)
    return 0 if found.identical else BuildFailed.exit_code
