"""The command line. Each command has `configure(parser)` and `execute(args)`."""

import argparse
import contextlib
import importlib
import signal
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from wheelgap.cli import streams
from wheelgap.errors import EnvironmentLacks, WheelgapError
from wheelgap.system.text import printable

# Each command's place below this package, as MODULE or MODULE:NAME, and its summary.
COMMANDS = {
    "run": ("runs:RUN", "the main job: every default cell, from build to report"),
    "matrix": ("matrix", "list the cells"),
    "build": ("build", "build wheels"),
    "inspect": ("inspect:INSPECT", "what is inside a wheel"),
    "diff": ("inspect:DIFF", "what differs inside two wheels"),
    "check": ("check", "the release gate"),
    "bench": ("timing:BENCH", "time wheels against the first one"),
    "explain": ("timing:EXPLAIN", "the gap between two wheels, and its causes"),
    "bisect": ("timing:BISECT", "where, in an ordered list of builds, the speed changed"),
    "kernels": ("kernels", "compare two GPU profiles"),
    "cublas": ("cublas", "time the same matrix products on two builds of cuBLAS"),
    "report": ("runs:REPORT", "render a stored run"),
    "history": ("runs:HISTORY", "list the stored runs, and a cell's ratio over time"),
    "merge": ("runs:MERGE", "join the stored runs of several jobs into one"),
    "init": ("init", "write a starter matrix.yaml and noxfile.py"),
    "doctor": ("doctor", "what this machine can do, and how to get the rest"),
    "cache": ("cache", "list or prune the cache"),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # The message repeats what was typed, which may hold a password.
        super().error(printable(message))

    def print_help(self, file: Any = None) -> None:
        streams.show(self.format_help())


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib import metadata  # slow enough to keep off every other command

        streams.show(f"wheelgap {metadata.version('wheelgap')}\n")
        parser.exit()


def main(argv: Sequence[str] | None = None) -> int:
    streams.prepare()
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = _Parser(
        prog="wheelgap",
        description="What is in this wheel, may it ship, and why is it slower than that one?",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    refused = None
    for name, (place, summary) in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary)
        # Only the chosen command is imported, which keeps --help quick.
        if arguments[:1] == [name]:
            module, _, handler = place.partition(":")
            command = importlib.import_module(f"wheelgap.cli.{module}")
            command = getattr(command, handler) if handler else command
            command.configure(subparser)
            refused = getattr(command, "refused", None)
    try:
        args = _parse(parser, arguments, refused)
        from wheelgap.cli import common

        common.check_destinations(args)
        exit_code: int = command.execute(args)
    except WheelgapError as error:
        return _fail(str(error), error.exit_code)
    except KeyboardInterrupt:
        return _fail("Interrupted. The next run keeps what was finished.", 128 + signal.SIGINT)
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except Exception as error:
        from wheelgap.cache import failure_reasons

        return _fail(
            failure_reasons.reason(error, "".join(arguments[:1])), EnvironmentLacks.exit_code
        )
    return exit_code


def _parse(
    parser: _Parser, arguments: list[str], refused: Callable[[list[str]], None] | None
) -> argparse.Namespace:
    """The parsed arguments. If they are wrong, `refused` is called before the process exits."""
    try:
        return parser.parse_args(arguments, argparse.Namespace(typed=arguments))
    except SystemExit as stop:
        if stop.code and refused:
            refused(arguments)
        raise


def _fail(message: str, exit_code: int) -> int:
    with contextlib.suppress(OSError):
        print(f"wheelgap: {printable(message)}", file=sys.stderr)
    return exit_code
