"""The command line. Each command has `configure(parser)` and `execute(args)`."""

import argparse
import contextlib
import signal
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from wheelgap import registry
from wheelgap.cli import streams
from wheelgap.errors import EnvironmentLacks, WheelgapError
from wheelgap.registry import Command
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
    "bisect": ("timing:BISECT", "the commit, release or build at which the speed changed"),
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
    try:
        command, args = _parse(arguments)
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


def _parse(arguments: list[str]) -> tuple[Any, argparse.Namespace]:
    """The chosen command's handler, and the parsed arguments.

    If they are wrong, the handler's `refused`, if it has one, is called before the process exits.
    """
    parser = _Parser(
        prog="wheelgap",
        description="What is in this wheel, may it ship, and why is it slower than that one?",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    first = "".join(arguments[:1])
    commands = tuple(
        Command(name, text, f"{__name__}.{place}") for name, (place, text) in COMMANDS.items()
    )
    if first not in (*COMMANDS, "--version"):
        commands = registry.collect("commands", Command, own=commands)
    handler = None
    for command in commands:
        subparser = subparsers.add_parser(command.name, help=command.help, description=command.help)
        # Only the chosen command is imported, which keeps --help quick.
        if command.name == first:
            handler = registry.handler(command)
            handler.configure(subparser)
    try:
        args = parser.parse_args(arguments, argparse.Namespace(typed=arguments, out=None))
    except SystemExit as stop:
        if stop.code and handler and hasattr(handler, "refused"):
            handler.refused(arguments)
        raise
    if handler is None:
        parser.error("the command must come first")
    return handler, args


def _fail(message: str, exit_code: int) -> int:
    with contextlib.suppress(OSError):
        print(f"wheelgap: {printable(message)}", file=sys.stderr)
    return exit_code
