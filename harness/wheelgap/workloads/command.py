"""The script behind a workload that is a whole command. A turn is one run of it by `sh`.

The first run is not timed. It warms the caches, and shows the command's output and what its Python
processes load.
"""

from __future__ import annotations

import ast
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

_worker = sys.modules["wheelgap_worker"]

# Up to here an output is compared line by line, so that a difference can be shown.
MOST_LINES = 1000
_NOT_FOUND = 127  # the shell's code for it
_SHOWN_BYTES = 4000  # of a failed command's output

_command: Command


class Command:
    """`prepare` starts a shell, and `run` lets it go, so that the shell's own start is not timed.

    `processes` has what each of this side's Python processes had loaded as it ended.
    """

    def __init__(self, words: str, scratch: str) -> None:
        self.words, self._scratch = words, Path(scratch)
        self._output, self._errors = self._scratch / "stdout", self._scratch / "stderr"
        self._times_imports = "PYTHONPROFILEIMPORTTIME" in os.environ
        reports = self.run_with(Path(__file__).with_name("command_probe.py"))
        self.printed = self._output.read_bytes()
        seen = [ast.literal_eval(each) for each in reports]
        self.processes = [each for each in seen if _is_same(each["prefix"], sys.prefix)]
        if seen and not self.processes:
            raise NotImplementedError(
                f"The command ran the Python in {seen[0]['prefix']}, and not this side's. Write "
                "`python` with no path, and add any program that the side lacks with --with."
            )

    def prepare(self, variables: dict[str, str] | None = None) -> None:
        waiting = 'exec >"$1" 2>"$2"; shift 2; read -r _; exec </dev/null'
        self.shell = subprocess.Popen(
            ["/bin/sh", "-c", f"{waiting}\n{self.words}", "sh", self._output, self._errors],
            env={**os.environ, **(variables or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self.shell.stdout
        with self.shell.stdout as ready:
            ready.read()  # to its end, which comes as the shell turns to the file

    def run(self) -> None:
        assert self.shell.stdin
        self.shell.stdin.close()
        if self.shell.wait():
            raise _worker.Failed(self._failure(self.shell.returncode))
        if self._times_imports:
            sys.stderr.buffer.write(self._errors.read_bytes())

    def run_with(self, probe: Path, variables: dict[str, str] | None = None) -> list[str]:
        """One run, with a script at the start of each of its Python processes.

        The script's `report()` is called as the process ends. Returns each answer's `ascii()`.
        """
        folder = tempfile.mkdtemp(dir=self._scratch)
        start = Path(__file__).with_name("command_site.py").read_text()
        Path(folder, "sitecustomize.py").write_text(f"{start}\nenter({str(probe)!a})\n")
        path = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
        self.prepare({**(variables or {}), "PYTHONPATH": path})
        self.run()
        return [each.read_text() for each in sorted(Path(folder).glob("*.report"))]

    def _failure(self, code: int) -> str:
        for stream in (self._output, self._errors):
            with stream.open("rb") as file:
                file.seek(max(0, stream.stat().st_size - _SHOWN_BYTES))
                sys.stderr.buffer.write(file.read())
        if code == _NOT_FOUND:
            return "names a program that is not there. Check it, or install it with --with"
        return (
            f"exited with code {code}. If it should, add `; echo $?` to the command, which times "
            "it all the same and compares the code"
        )


def setup(context: Any) -> Command:
    global _command
    _command = Command(context.command, context.scratch)
    _worker.meter.follow_children()
    return _command


before_turn, turn = Command.prepare, Command.run


def sample(context: Any) -> Any:
    """What the first run printed, with the folders that are this side's alone under plain names."""
    printed = _command.printed
    folders = {sys.prefix: "<prefix>", os.getcwd(): ".", tempfile.gettempdir(): "<temporary>"}
    for folder in sorted(folders, key=len, reverse=True):
        printed = printed.replace(os.fsencode(folder), folders[folder].encode())
    lines = printed.decode(errors="surrogateescape").split("\n", MOST_LINES)
    return {"stdout": [[line] for line in lines]}


def loaded(original: str) -> dict[str, Any]:
    """What the command's processes loaded. A file of the working folder goes by its `original`."""

    def kept(file: str) -> str:
        return original + file[len(here) :] if f"{file}/".startswith(f"{here}/") else file

    here, every = os.getcwd(), _command.processes
    named = filter(None, map(shutil.which, re.findall(r"[\w.+-]+", _command.words)))
    found: dict[str, Any] = {
        "maps": "".join(each["maps"] for each in every),
        "programs": [f for f in named if os.path.dirname(f) == os.path.dirname(sys.executable)],
    }
    if every:
        found["modules"] = {n: kept(f) for each in every for n, f in each["modules"].items()}
        found["path"] = list(dict.fromkeys(kept(f) for each in every for f in each["path"]))
    return found


def _is_same(one: str, other: str) -> bool:
    return os.path.realpath(one) == os.path.realpath(other)
