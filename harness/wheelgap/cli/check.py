"""`wheelgap check`: the release gate."""

import argparse
import os
import re
from dataclasses import replace
from pathlib import Path

from wheelgap import gate, options
from wheelgap.cli import common, destinations, measuring
from wheelgap.errors import BadInput
from wheelgap.gate.model import EVERY_RULE, NotChecked, Result
from wheelgap.matrix import Override, Policy
from wheelgap.matrix.model import SEVERITIES
from wheelgap.matrix.policy import slowdown
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import requests
from wheelgap.report import findings, junit
from wheelgap.system import records


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "targets",
        nargs="+",
        metavar="TARGET",
        help="a wheel, folder of wheels or of sources, git:REV, cell id, requirement, built tree, "
        "library or env:PYTHON",
    )
    add(
        "--import",
        dest="imports",
        action=argparse.BooleanOptionalAction,
        help="install and import it, at its oldest and its newest dependencies",
    )
    add(
        "--baseline",
        type=_baseline,
        metavar="TARGET",
        help="a target, a folder of wheels, or 'latest'",
    )
    add(
        "--max-slowdown",
        type=_slowdown,
        metavar="PERCENT",
        help=f"the loss of speed that is allowed (default: {Policy.max_slowdown:.0%}%)",
    )
    add(
        "--waive",
        type=_waiver,
        metavar="RULE[@TARGET]:REASON",
        help="let a rule pass, on the targets that match a glob if one is given",
        action="append",
        dest="overrides",
    )
    add(
        "--waive-unchecked",
        type=_unchecked_waiver,
        metavar="RULE[@TARGET]:REASON",
        help="let only what a rule could not check pass",
        action="append",
        dest="overrides",
    )
    add(
        "--severity",
        type=_severity,
        metavar="RULE[@TARGET]=LEVEL:REASON",
        help="make a rule's findings an error, a warning or a note",
        action="append",
        dest="overrides",
    )
    add("--junit", type=_junit_file, metavar="FILE", help="also write JUnit XML")
    common.add_project_option(parser)
    measuring.add_options(parser)
    common.add_options(parser, out="also write check.json and check.xml (JUnit) into DIR")


def execute(args: argparse.Namespace) -> int:
    reports = list(filter(None, [args.junit, args.out and args.out / "check.xml"]))
    reports = list({os.path.realpath(path): path for path in reports}.values())
    common.check_destinations(args, *((path, ".xml") for path in reports))
    _revoke(args, reports)
    asked = measuring.read(args)
    policy = _policy(args, asked.workloads)
    gate.validate(policy)
    if args.max_slowdown is not None and not policy.workloads:
        raise BadInput("--max-slowdown needs something to time. Add --baseline and --workload.")
    if asked.requirements and not policy.workloads:
        raise BadInput("--with applies to what is timed. Add --baseline and --workload.")
    # Refuses bad data or a lacking device at once.
    requests.jobs(replace(asked, workloads=policy.workloads))
    result = gate.check(
        args.targets,
        policy,
        matrix_file=args.matrix,
        project=args.project,
        measuring=asked,
    )
    try:
        for path in reports:
            destinations.write(path, junit.render(result))
    finally:
        common.emit(args, findings.render(result), **vars(result))
    return result.exit_code


def refused(arguments: list[str]) -> None:
    """Revoke the earlier reports that a mistyped command names, as if it had begun and failed."""
    lenient = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for option in "--junit", "--out":
        lenient.add_argument(option, nargs="?", type=Path)
    args, _ = lenient.parse_known_args(arguments, argparse.Namespace(targets=["the command line"]))
    named = filter(None, [args.junit, args.out and args.out / "check.xml"])
    # With the arguments unread, only its content tells a report from an input.
    if reports := [path for path in named if junit.is_report(path)]:
        args.out = args.out if args.out and args.out / "check.xml" in reports else None
        _revoke(args, reports)


def _revoke(args: argparse.Namespace, reports: list[Path]) -> None:
    """Replace an earlier check's reports, so that its pass cannot outlive this one's failure."""
    reason = "The check did not finish. Its own output says why."
    unfinished = Result.of((), [NotChecked(each, EVERY_RULE, reason) for each in args.targets], ())
    texts = dict.fromkeys(reports, junit.render(unfinished))
    if args.out:
        texts[args.out / "check.json"] = records.document(**vars(unfinished))
    for path, text in texts.items():
        if path.exists() and not destinations.is_device(path):
            destinations.write(path, text)


def _policy(args: argparse.Namespace, workloads: tuple[WorkloadSpec, ...]) -> Policy:
    """The matrix's policy, where there is a matrix, with the flags on top."""
    policy = options.gate_policy(args.matrix)
    return replace(
        policy,
        imports=policy.imports if args.imports is None else args.imports,
        baseline=args.baseline or policy.baseline,
        workloads=workloads or policy.workloads,
        max_slowdown=policy.max_slowdown if args.max_slowdown is None else args.max_slowdown,
        overrides=(*policy.overrides, *(args.overrides or ())),
    )


def _baseline(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("it is empty; give a target, a folder or 'latest'")
    return text


def _junit_file(text: str) -> Path:
    path = Path(text)
    existing = next(parent for parent in path.absolute().parents if parent.exists())
    if path.is_dir() or not existing.is_dir():
        raise argparse.ArgumentTypeError(f"'{text}' cannot be a file; give a path such as gate.xml")
    return path


def _slowdown(text: str) -> float:
    try:
        return slowdown(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _waiver(text: str) -> Override:
    # A target may hold '=', as a requirement does, so only ':' ends one.
    pattern = r"\s*([\w-]+)\s*(?:@\s*((?:env:|git:)?[^:\s][^:]*?)\s*:|[:=])\s*(\S.*)"
    if not (found := re.fullmatch(pattern, text, re.S)):
        raise argparse.ArgumentTypeError(
            "give a rule and a reason, as in 'rpath:fixed in 1.2' or 'import@*aarch64*:no runner'"
        )
    return Override(found[1].lower(), None, found[3], found[2] or "*", origin="--waive")


def _unchecked_waiver(text: str) -> Override:
    return replace(_waiver(text), origin="--waive-unchecked", unchecked_only=True)


def _severity(text: str) -> Override:
    levels = "|".join(SEVERITIES)
    pattern = rf"\s*([\w-]+)\s*(?:@\s*(\S.*?)\s*)?[:=]\s*({levels})\s*[:=]\s*(\S.*)"
    if not (found := re.fullmatch(pattern, text, re.S | re.I)):
        raise argparse.ArgumentTypeError(
            f"give a rule, a level ({', '.join(SEVERITIES)}) and a reason, "
            "as in 'jpeg-no-simd=error:halves decoding speed'"
        )
    return Override(
        found[1].lower(), found[3].lower(), found[4], found[2] or "*", origin="--severity"
    )
