"""`wheelgap inspect` and `diff`: what is inside a target, and what differs between two."""

import argparse
import atexit
import contextlib
import gc
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from wheelgap import introspect, targets
from wheelgap.cli import common, destinations
from wheelgap.errors import BadInput, WheelgapError
from wheelgap.report import components, inside, terminal
from wheelgap.report.document import Paragraph
from wheelgap.system import records
from wheelgap.system.text import printable

_STDOUT = "-"
_LIKE_A_TARGET = re.compile(
    r".*(\.whl|\.so[\d.]*|[=<>].*)|((pip|relink|source)-\d|local-|env:|git:).*(?<!json)"
)


def _configure_inspect(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "targets",
        nargs="*",
        metavar="TARGET",
        help="a wheel, requirement, git:REV, cell id, library, folder, env:PYTHON or ldd's output",
    )
    parser.add_argument("--quick", action="store_true", help="leave out ldd and auditwheel")
    parser.add_argument("--evidence", action="store_true", help="say how each part was found")
    parser.add_argument(
        "--sbom",
        nargs="?",
        const=_STDOUT,
        metavar="FILE",
        help="write a CycloneDX bill of materials to FILE, or print it in place of the report",
    )
    common.add_project_option(parser)
    common.add_options(parser)


def _inspect(args: argparse.Namespace) -> int:
    _untangle_sbom(args)
    if not args.targets:
        raise BadInput("Name a target, as in `wheelgap inspect dist/*.whl`.")
    common.check_destinations(args, *((path, ".json") for path in _sbom_files(args)))
    # A bill of materials holds nothing from the host's tools.
    quick = args.quick or args.sbom == _STDOUT
    atexit.register(_skip_last_collections)
    found, failures = [], []
    for typed in args.targets:
        try:
            target = targets.resolve(typed, args.matrix, args.project)
            with _no_blas_threads():
                fingerprint = targets.fingerprint(target, quick=quick, follow=not quick)
            found.append((target.label, fingerprint))
        except WheelgapError as error:
            print(f"wheelgap: {printable(str(error))}", file=sys.stderr)
            failures.append((typed, error))
    if args.sbom and found:
        _write_sbom(args, found)
    if args.sbom != _STDOUT and (found or args.json):
        common.emit(
            args,
            "\n\n".join(inside.terminal(*one, evidence=args.evidence) for one in found),
            reports=[{"target": label, **records.plain(one)} for label, one in found],
            errors=[{"target": typed, "message": str(error)} for typed, error in failures],
        )
    return min((error.exit_code for _, error in failures), default=0)


def _skip_last_collections() -> None:
    """Collecting garbage at exit takes a tenth of a quick inspection, and frees nothing of use."""
    if "lief" not in sys.modules:  # which would list its objects as leaks, after a cell was built
        gc.freeze()


@contextlib.contextmanager
def _no_blas_threads() -> Iterator[None]:
    """If the block imports NumPy, that starts no threads. They would spin on the cores we need."""
    name = "OPENBLAS_NUM_THREADS"
    is_ours = name not in os.environ
    os.environ.setdefault(name, "1")
    try:
        yield
    finally:
        if is_ours:
            del os.environ[name]


def _untangle_sbom(args: argparse.Namespace) -> None:
    """Move what follows `--sbom` to the targets if it is one, as in `--sbom a.whl`."""
    if args.sbom == "/dev/stdout":
        args.sbom = _STDOUT
    if args.sbom in (None, _STDOUT):
        return
    path = Path(args.sbom)
    is_writable = destinations.is_device(path) or destinations.is_replaceable(path, ".json")
    is_other_file = path.exists() and not is_writable
    if not args.targets or is_other_file or _LIKE_A_TARGET.fullmatch(args.sbom):
        args.targets, args.sbom = [args.sbom, *args.targets], _STDOUT


def _sbom_files(args: argparse.Namespace) -> list[Path]:
    named = [Path(args.sbom)] if args.sbom not in (None, _STDOUT) else []
    named += [args.out / "sbom.cdx.json"] if args.sbom and args.out else []
    return list({os.path.realpath(path): path for path in named}.values())


def _write_sbom(args: argparse.Namespace, found: list[tuple[str, introspect.Fingerprint]]) -> None:
    from wheelgap.report import sbom

    document = sbom.cyclonedx(found)
    for path in _sbom_files(args):
        try:
            destinations.write(path, document)
        except OSError as error:
            raise BadInput(f"Cannot write {path}: {error.strerror}.") from None
    if args.sbom == _STDOUT:
        common.show(document)


def _configure_diff(parser: argparse.ArgumentParser) -> None:
    kinds = "a wheel, requirement, git:REV, cell id, library, folder, env:PYTHON or ldd's output"
    parser.add_argument("a", metavar="A", help=kinds)
    parser.add_argument("b", metavar="B", help="the target to set beside A")
    common.add_project_option(parser)
    common.add_options(parser)


def _diff(args: argparse.Namespace) -> int:
    from wheelgap.targets import comparing  # loads the builders, which `inspect` can do without

    found = comparing.compare(args.a, args.b, args.matrix, args.project)
    listed = components.differences(found.a, found.b, found.changes, same_bytes=found.same_bytes)
    deeper = [Paragraph("To look inside one package's files, add --project NAME.")]
    text = terminal.render([listed, *deeper * (found.is_whole and bool(found.changes))])
    common.emit(args, text, a=found.a, b=found.b, changes=found.changes)
    return 0


INSPECT = common.Handler(_configure_inspect, _inspect)
DIFF = common.Handler(_configure_diff, _diff)
