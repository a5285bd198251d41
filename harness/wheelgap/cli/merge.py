"""`wheelgap merge`"""

import argparse
import shlex
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from wheelgap.cli import common
from wheelgap.cli.stored import show
from wheelgap.pipeline import merging, store
from wheelgap.system.secrets import redact


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs",
        nargs="+",
        metavar="RUN",
        help="a stored run's id or run.json, or a folder that holds runs at any depth",
    )
    common.add_options(parser, out=f"where runs are stored (default: {store.DEFAULT_FOLDER})")


def execute(args: argparse.Namespace) -> int:
    out: Path = args.out or store.DEFAULT_FOLDER
    merged = merging.merge([store.load(path) for path in merging.find(out, args.runs)])
    store.prepare(out)
    command = redact(shlex.join(["wheelgap", *args.typed]))
    run = replace(merged, id=store.new_id(out, datetime.now(UTC)), command=command)
    store.save(out, run)
    return show(run, out, as_json=args.json)
