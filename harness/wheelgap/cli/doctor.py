"""`wheelgap doctor`: what this machine can do. Each check tries the thing, and installs nothing."""

import argparse
import os
import platform
import shlex
import shutil
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import metadata

from packaging.requirements import Requirement

from wheelgap import cache, matrix, registry
from wheelgap.cache import failure_reasons
from wheelgap.cli import common
from wheelgap.environments import conda
from wheelgap.errors import EnvironmentLacks, WheelgapError
from wheelgap.index import pipconfig, published
from wheelgap.system import devices, disk, machine, process, progress
from wheelgap.system.text import amount, counted

PATIENCE_SECONDS = 30.0
# The compilers, one large library, and the environments of a few CPU wheels.
FIRST_RUN_BYTES = 4 * 10**9
# Long enough for a busy process to get a turn on a loaded machine.
_SAMPLING_SECONDS = 0.5
_STATES = {True: "ok", False: "missing", None: "unknown"}


@dataclass(frozen=True)
class Check:
    """`ok` is `None` where there was no answer. A first `wheelgap run` needs what is `required`."""

    name: str
    ok: bool | None
    required: bool
    needed_for: str
    detail: str  # what was found; or what is wrong, and how to mend it


@dataclass(frozen=True)
class Probe:
    """One thing to try. A plug-in lists its own in the field `readiness`."""

    name: str
    attempt: Callable[[], str]  # returns what it found, or raises `EnvironmentLacks`
    needed_for: str
    required: bool = False


def all_probes() -> dict[str, Probe]:
    """The core's probes and then the plug-ins', by name."""
    return {each.name: each for each in (*_PROBES, *registry.collect("readiness", Probe))}


def check_all() -> list[Check]:
    """Try every probe. They run at once, since most of the time is spent waiting."""
    late = f"No answer came within {PATIENCE_SECONDS:g} s."
    probes = all_probes()
    answers: dict[str, tuple[bool | None, str]] = dict.fromkeys(probes, (None, late))

    def ask(name: str, probe: Callable[[], str]) -> None:
        try:
            answers[name] = True, probe()
        except Exception as error:
            known = isinstance(error, WheelgapError | OSError)
            answers[name] = (
                False if known else None,
                failure_reasons.reason(error, f"doctor-{name}"),
            )

    threads = [
        threading.Thread(target=ask, args=(name, probe.attempt), daemon=True)
        for name, probe in probes.items()
    ]
    for thread in threads:
        thread.start()
    deadline = time.monotonic() + PATIENCE_SECONDS
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    return [
        Check(name, ok, probes[name].required, probes[name].needed_for, detail)
        for name, (ok, detail) in list(answers.items())
    ]


def _system() -> str:
    found = machine.describe()
    summary = f"{found.system}, {found.libc or 'no glibc'}, {counted(found.cores, 'core')}"
    if platform.machine() != "x86_64" or not found.libc.startswith("glibc"):
        raise EnvironmentLacks(
            f"This is {summary}. `inspect`, `diff` and `check` work on wheel files; for the "
            "rest, use x86-64 Linux with glibc."
        )
    return f"{summary}, {found.memory_gb:g} GB of memory"


def _ldd() -> str:
    if not (found := shutil.which("ldd")):
        raise EnvironmentLacks("There is no ldd. Install libc-bin, or glibc-common.")
    return process.run([found, "--version"], what="ldd").stdout.partition("\n")[0]


def _cache() -> str:
    with cache.scratch() as folder:
        (program := folder / "program").write_text("#!/bin/sh\n")
        program.chmod(0o700)
        if not os.access(program, os.X_OK):
            raise EnvironmentLacks(
                f"Programs may not run from {cache.root()}, as on a noexec mount. "
                "Set WHEELGAP_CACHE to another folder."
            )
    return str(cache.root())


def _disk() -> str:
    free = disk.free_bytes(cache.root())
    if free < FIRST_RUN_BYTES:
        raise EnvironmentLacks(
            f"{amount(free)} is free, and a first run takes about {amount(FIRST_RUN_BYTES)}. Run "
            "`wheelgap cache prune --older-than 30d`, or set WHEELGAP_CACHE to a larger disk."
        )
    return f"{amount(free)} free"


def _index() -> str:
    where = " ".join(pipconfig.index_urls()) or "pip's find-links"
    if reason := pipconfig.outage():
        raise EnvironmentLacks(
            f"It is out of reach ({reason}). Check the network, the proxy and `pip config list`."
        )
    if (project := matrix.project_at().name) == matrix.UNNAMED:
        project = "pip"  # which any index has
    if not (found := published.versions(project)):
        raise EnvironmentLacks(
            f"There is no {project} at {where}. Set PIP_INDEX_URL to an index that mirrors it."
        )
    return f"{counted(len(found), 'release')} of {project}, from {where}"


def _conda_forge() -> str:
    if not (found := conda.versions("python")):
        raise EnvironmentLacks("It answers, but lists no Python. Check the proxy or mirror.")
    return f"Python {found[0]} to {found[-1]}"


def _perf() -> str:
    """The user's own perf has to profile a process. Installing ours is no quick matter."""
    from wheelgap.causes.profiling import perf

    perf.expect_permission()
    if not (program := perf.users_own()):
        return "the kernel allows sampling; perf comes from conda-forge on first use"
    busy: process.Command = [sys.executable, "-ISc", "while True: pass"]
    with process.spawn(busy) as child, perf.sampling(program, [child.pid]) as stacks:
        time.sleep(_SAMPLING_SECONDS)
    if not stacks:
        raise EnvironmentLacks(perf.refusal(f"{program} took no sample of a busy process."))
    version = process.run([program, "--version"], what=str(program)).stdout.strip()
    return f"{version} at {program}, named by {perf.VARIABLE}"


def _dask() -> str:
    declared = map(Requirement, metadata.requires("wheelgap") or ())
    wanted = [each for each in declared if each.marker and each.marker.evaluate({"extra": "dask"})]
    script = "import cryptography, distributed; print(distributed.__version__)"
    done = process.run([sys.executable, "-Pc", script], what="Importing Dask", check=False)
    if done.returncode:
        packages = [f"{each.name}{each.specifier}" for each in wanted]
        command = shlex.join([sys.executable, "-m", "pip", "install", *packages])
        raise EnvironmentLacks(f"{done.stderr.strip().rpartition(': ')[2]}. Run: {command}")
    return f"distributed {done.stdout.strip()}"


_PROBES = (
    Probe("system", _system, "building and timing", required=True),
    Probe("cache", _cache, "every command", required=True),
    Probe("disk", _disk, "compilers, wheels and environments", required=True),
    Probe("index", _index, "wheels and sources that the cache lacks", required=True),
    Probe("conda-forge", _conda_forge, "Pythons and compilers that the cache lacks", required=True),
    Probe("ldd", _ldd, "the loader's view in `inspect`"),
    Probe("perf", _perf, "CPU profiles in `explain`"),
    Probe("dask", _dask, "run --jobs and --scheduler"),
)


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_output_options(parser)


def execute(args: argparse.Namespace) -> int:
    with progress.step("Checking this machine"):
        checks = check_all()
    ready = all(check.ok for check in checks if check.required)
    lines = [_answer(checks), "", *map(_row, checks)]
    common.emit(args, "\n".join(lines), ready=ready, checks=checks)
    return 0 if ready else EnvironmentLacks.exit_code


def _answer(checks: Sequence[Check]) -> str:
    lacking = [check.name for check in checks if check.required and not check.ok]
    if not lacking:
        passed = {devices.CPU.name, *(check.name for check in checks if check.ok)}
        usable = (each.title for each in devices.known().values() if each.name in passed)
        where = f"on the {' and the '.join(usable)}"
        return f"This machine can build, inspect, gate and time wheels, {where}."
    if {*lacking} <= {"index", "conda-forge"}:
        return (
            f"Without {' and '.join(lacking)}, this machine works only with what its cache holds."
        )
    return f"This machine is not ready for a first run. Mend: {', '.join(lacking)}."


def _row(check: Check) -> str:
    start = f"  {_STATES[check.ok]:<8} {check.name:<14}"
    if check.ok:
        return start + check.detail
    detail = (" " * len(start) + line.strip() for line in check.detail.splitlines())
    return "\n".join([f"{start}needed for {check.needed_for}", *detail])
