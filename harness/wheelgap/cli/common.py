"""The options and the output that every command shares."""

import argparse
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from wheelgap.cli import destinations
from wheelgap.cli.streams import show as show
from wheelgap.system import records
from wheelgap.system.secrets import redact
from wheelgap.system.text import printable

_OUT_HELP = "also write the JSON document into DIR"
_NOT_INPUTS = ("command", "typed", "out", "junit", "sbom")


class Handler(NamedTuple):
    """A command's code: `configure` adds its arguments, and `execute` returns its exit code."""

    configure: Callable[[argparse.ArgumentParser], None]
    execute: Callable[[argparse.Namespace], int]


def add_options(parser: argparse.ArgumentParser, *, out: str = _OUT_HELP) -> None:
    """Add --json, --out and --matrix. `out` is the help of --out."""
    add_output_options(parser, out=out)
    parser.add_argument(
        "--matrix", type=Path, metavar="FILE", help="the matrix (default: ./matrix.yaml)"
    )


def add_project_option(parser: argparse.ArgumentParser) -> None:
    """Add --project, for the commands that look into an installation."""
    parser.add_argument(
        "--project",
        metavar="NAME",
        help="the distribution to look at in env:PYTHON, such as pillow "
        "(default: that of the other side, or of the matrix)",
    )


def add_output_options(parser: argparse.ArgumentParser, *, out: str = _OUT_HELP) -> None:
    """Add only --json and --out."""
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    parser.add_argument("--out", type=_folder, metavar="DIR", help=out)


def check_destinations(args: argparse.Namespace, *reports: tuple[Path, str]) -> None:
    """Before any work, refuse `--out`'s document or further reports that would replace a file.

    Every other argument that names a file counts as an input.
    """
    given = [value for name, value in vars(args).items() if name not in _NOT_INPUTS]
    listed = [each for value in given for each in (value if isinstance(value, list) else [value])]
    inputs = [Path(each) for each in listed if isinstance(each, str | Path)]
    document = [(_document_path(args), ".json")] if args.out else []
    destinations.check([*document, *reports], inputs)


def as_typed(args: argparse.Namespace) -> str:
    """The command line, for a report to show. Secrets in it are masked."""
    return redact(shlex.join(["wheelgap", *args.typed]))


def emit(args: argparse.Namespace, text: str, **fields: object) -> None:
    """Keep a result as `COMMAND.json` under `--out`, and then print it as text or JSON."""
    document = records.document(**fields)
    try:
        if args.out:
            destinations.write(_document_path(args), document)
    finally:
        show(document if args.json else f"{printable(text)}\n")


def _document_path(args: argparse.Namespace) -> Path:
    return Path(args.out, f"{args.command}.json")


def _folder(text: str) -> Path:
    path = Path(text)
    existing = next(parent for parent in (path, *path.absolute().parents) if parent.exists())
    if not existing.is_dir():
        raise argparse.ArgumentTypeError(f"{existing} is a file; name a folder")
    return path
