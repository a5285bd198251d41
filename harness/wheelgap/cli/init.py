"""`wheelgap init`: write the starter files."""

import argparse
import os
import shlex
import shutil
import sysconfig
from pathlib import Path

from wheelgap import matrix, starter
from wheelgap.cli import common
from wheelgap.errors import BadInput


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", type=Path, metavar="DIR", help="where to write them (default: here)"
    )
    default = matrix.project()
    parser.add_argument(
        "--project",
        required=not default.is_default,
        metavar="NAME",
        help="the distribution to write them for, at its newest release, with a workload script"
        + (f" (default: {default.name})" if default.is_default else ""),
    )
    common.add_output_options(parser, out="the same as DIR")


def execute(args: argparse.Namespace) -> int:
    folder, args.out = args.folder or args.out or Path(), None
    try:
        project = matrix.project(args.project)
    except ValueError as error:
        raise BadInput(f"--project: {error}") from None
    files = {folder / name: text for name, text in starter.files(project, folder).items()}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        written = [path for path, text in files.items() if _create(path, text)]
    except (PermissionError, FileExistsError, NotADirectoryError) as error:
        raise BadInput(f"Cannot write into {folder}: {error.strerror}. Name a folder.") from None
    kept = [path for path in files if path not in written]
    common.emit(args, _text(folder, written, kept), written=written, kept=kept)
    return 0


def _create(path: Path, text: str | Path) -> bool:
    """Write a file, or copy a folder, unless something has its name.

    Half a file would be kept for ever after.
    """
    if isinstance(text, Path):
        return not os.path.lexists(path) and bool(shutil.copytree(text, path, symlinks=True))
    try:
        file = path.open("x", encoding="utf-8")
    except FileExistsError:
        return False
    try:
        with file:
            file.write(text)
    except OSError as error:
        path.unlink()
        raise OSError(error.errno, error.strerror, str(path)) from None
    return True


def _text(folder: Path, written: list[Path], kept: list[Path]) -> str:
    lines = [f"Wrote {', '.join(map(str, written))}."] if written else []
    if kept:
        lines.append(f"Already there, and left as found: {', '.join(map(str, kept))}.")
    if (noxfile := folder / "noxfile.py") in kept and written:
        lines.append(
            f"For wheelgap's sessions, {noxfile} needs: "
            "from wheelgap import sessions; sessions.define()"
        )
    steps = {
        "wheelgap doctor": "what this machine can do",
        "wheelgap matrix": "the cells of matrix.yaml",
        "wheelgap run": "build, inspect, gate, time and explain them",
        f"{_nox()} -l": "the same, as sessions",
    }
    where = "" if folder == Path() else f", in {folder}"
    return "\n".join([*lines, f"\nNext{where}:", *(f"  {a:<16}  # {b}" for a, b in steps.items())])


def _nox() -> str:
    """The nox that can import wheelgap; pipx and `uv tool` keep it off the PATH."""
    beside, found = Path(sysconfig.get_path("scripts"), "nox"), shutil.which("nox")
    if not beside.exists() or (found and beside.samefile(found)):
        return "nox"
    return shlex.quote(str(beside))
