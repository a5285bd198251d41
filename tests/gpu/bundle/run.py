#!/usr/bin/env python3
"""Runs each of wheelgap's GPU tests that this machine allows, with no network.

Exits 0 if some passed and none failed, 1 if one failed or the time ran out, and 3 if none could
run. The results, and what was skipped, are written into a folder.
"""

# Up to check_python(), this must run on Python 3.6, which is `python3` on many cluster nodes.

import argparse
import importlib.util
import json
import os
import platform
import signal
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

BUNDLE = Path(__file__).resolve().parent
PYTHON = (3, 12)
MACHINE, GLIBC = "x86_64", (2, 28)
SECONDS = 300
SECONDS_TO_STOP = 10
STAND_IN = "Stand-in (no GPU)"  # the GPU of tests/standin_gpu.py
EXIT_CODES = {"passed": 0, "failed": 1, "unfinished": 1, "not run": 3}
FILES = ("summary.txt", "results.json", "junit.xml", "nvidia-smi.txt", "trace.json.gz")


class Recorder:
    """A pytest plugin that keeps each test's outcome. One that never ends stays unfinished."""

    def __init__(self):
        self.tests, self.session, self.is_stopped = {}, None, False

    def stop(self, *_):
        """A signal's handler. wheelgap catches the interrupt, so pytest is told to stop as well."""
        self.is_stopped = True
        if self.session:
            self.session.shouldstop = "stopped"
        raise KeyboardInterrupt

    def pytest_collection_finish(self, session):
        self.session = session
        for item in session.items:
            self.tests[item.nodeid] = {"outcome": "unfinished", "reason": "", "seconds": 0}

    def pytest_collectreport(self, report):
        if report.failed:
            self.tests[report.nodeid] = {"outcome": "failed", "reason": report.longreprtext}

    def pytest_runtest_logreport(self, report):
        test = self.tests[report.nodeid]
        test["seconds"] = round(test["seconds"] + report.duration, 1)
        test["measured"] = dict(report.user_properties)
        if self.is_stopped:
            return
        if report.failed:
            test.update(outcome="failed", reason=report.longreprtext)
        elif report.skipped:
            test.update(outcome="skipped", reason=report.longrepr[2].removeprefix("Skipped: "))
        elif report.when == "call":
            test["outcome"] = "passed"


def main():
    started = time.monotonic()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("gpu-results"))
    parser.add_argument("-k", metavar="WORDS", default="", help="choose tests, as pytest does")
    parser.add_argument("--seconds", type=int, default=SECONDS, help="the time limit (%(default)s)")
    args = parser.parse_args()
    if not SECONDS_TO_STOP < args.seconds <= 86400:
        parser.error(f"--seconds takes a number from {SECONDS_TO_STOP + 1} to 86400")
    folder = args.folder.absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for old in filter(os.path.lexists, map(folder.joinpath, FILES)):
            old.unlink()
        (folder / FILES[0]).touch()
    except OSError as error:
        parser.error(f"cannot write into {folder}: {error.strerror}. Name another folder")

    gpus, obstacles, recorder, ended_well = [], check_python(), Recorder(), False
    with tempfile.TemporaryDirectory(prefix="wheelgap-gpu-") as scratch:
        if not obstacles:
            unpack(Path(scratch))
            gpus, obstacles = find_gpus()
        if not obstacles:
            left = args.seconds - SECONDS_TO_STOP - (time.monotonic() - started)
            ended_well = run_tests(folder, scratch, args.k, left, recorder)
    outcome, why = judge(obstacles, recorder.tests, ended_well)
    if any(gpu["name"] == STAND_IN for gpu in gpus):
        why += " This ran on stand-ins, not on a GPU."
    seconds = round(time.monotonic() - started, 1)
    results = {"outcome": outcome, "why": why, "seconds": seconds, "gpus": gpus}
    results["tests"] = recorder.tests
    (folder / "results.json").write_text(json.dumps(results, indent=1), encoding="utf-8")
    (folder / "summary.txt").write_text(summary(results), encoding="utf-8")
    shown = f"{summary(results)}Results: {folder}"
    print(shown.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding))
    return EXIT_CODES[outcome]


def check_python():
    """A sentence on each thing about this interpreter that keeps every test from running."""
    if sys.version_info[:2] != PYTHON:
        wanted, found = ("{}.{}".format(*each) for each in (PYTHON, sys.version_info))
        return [f"This needs Python {wanted}, not {found}. Start it as `python{wanted} run`."]
    libc, version = platform.libc_ver()
    release = tuple(map(int, version.split(".")[:2])) if libc == "glibc" else ()
    if platform.machine() != MACHINE or release < GLIBC:
        wanted = "{} with glibc {}.{} or later".format(MACHINE, *GLIBC)
        found = f"{platform.machine()} with {libc or 'another C library'} {version}".rstrip()
        return [f"Its packages are for {wanted}, not {found}. Use `nox -s gpu` here."]
    lacking = [name for name in ("numpy", "pytest") if not importlib.util.find_spec(name)]
    return [f"{sys.executable} has no {name}. Use a Python that has it." for name in lacking]


def find_gpus():
    """The GPUs, or else a sentence on why none can be used."""
    from wheelgap.errors import EnvironmentLacks
    from wheelgap.plugins.gpu import nvidia

    try:
        gpus = nvidia.gpus()
    except EnvironmentLacks as error:
        return [], [str(error).replace(", or --device cpu", "")]
    if not gpus[0].driver_cuda:
        return [], [f"nvidia-smi lists {gpus[0]}, but {nvidia.LIBRARY} does not load."]
    return list(map(vars, gpus)), []


def keep_driver_output(folder):
    """What nvidia-smi answers to wheelgap's questions, word for word, as input for other tests."""
    from wheelgap.plugins.gpu import nvidia

    with (folder / "nvidia-smi.txt").open("w") as output:
        for fields in (",".join(nvidia.FIELDS), nvidia.CLOCK_FIELDS):
            command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
            print("$", *command, file=output, flush=True)
            subprocess.run(command, stdout=output, stderr=output)


def run_tests(folder, scratch, words, seconds, recorder):
    """Whether pytest ended by itself with no complaint. The time limit acts as Ctrl-C does."""
    os.environ.update(
        WHEELGAP_CACHE=f"{scratch}/cache",
        WHEELGAP_GPU_OFFLINE="1",
        WHEELGAP_GPU_RESULTS=str(folder),
        PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
        PYTEST_ADDOPTS="",
        HYPOTHESIS_STORAGE_DIRECTORY=f"{scratch}/hypothesis",
    )
    options = ["-m", "gpu", "-k", words, "-v", "--tb=short", "-p", "no:cacheprovider"]
    options += [f"--basetemp={scratch}/tests", f"--junitxml={folder}/junit.xml"]
    options += ["-o", "junit_family=xunit1"]  # the family that takes a test's properties
    signal.signal(signal.SIGINT, recorder.stop)
    for other in (signal.SIGALRM, signal.SIGTERM):
        signal.signal(other, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        signal.setitimer(signal.ITIMER_REAL, max(seconds, 0.01))
        keep_driver_output(folder)
        import pytest

        code = pytest.main([*options, str(BUNDLE / "tests/gpu")], [recorder])
    except KeyboardInterrupt:
        return False
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return code in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)


def unpack(scratch):
    """The packages go on this process's path alone, so that workers see the machine as it is."""
    site, pillow = scratch / "site", scratch / "pillow"
    for wheel in (BUNDLE / "wheels").glob("*.whl"):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(pillow if wheel.name.lower().startswith("pillow-") else site)
    if not importlib.util.find_spec("PIL"):  # which resnet50-input.py needs
        paths = filter(None, [os.environ.get("PYTHONPATH"), str(pillow)])
        os.environ["PYTHONPATH"] = os.pathsep.join(paths)
    sys.path[:1] = map(str, [BUNDLE / "harness", site, pillow])


def judge(obstacles, tests, ended_well):
    """The outcome of the whole run, and a sentence on it."""
    outcomes = [test["outcome"] for test in tests.values()]
    kinds = [kind for kind in ("passed", "failed", "unfinished", "skipped") if kind in outcomes]
    counts = ", ".join(f"{outcomes.count(kind)} {kind}" for kind in kinds) or "no test"
    if obstacles:
        return "not run", " ".join(obstacles)
    if "failed" in outcomes:
        return "failed", f"{counts}."
    if "unfinished" in outcomes or not ended_well:
        return "unfinished", f"{counts}. The time ran out (see --seconds), or pytest was stopped."
    if "passed" not in outcomes:
        return "not run", f"{counts}, so nothing ran on the GPU."
    return "passed", f"{counts}."


def summary(results):
    lines = [f"{results['outcome'].upper()} after {results['seconds']:g} s: {results['why']}"]
    lines += [f"  GPU: {gpu['name']}, driver {gpu['driver']}" for gpu in results["gpus"]]
    alike = {}
    for name, test in results["tests"].items():
        reason = test["reason"] if test["outcome"] == "skipped" else ""
        alike.setdefault((test["outcome"], reason), []).append((name, test.get("measured", {})))
    for (outcome, reason), tests in alike.items():
        lines.append(f"{outcome}: {reason}".rstrip())
        for name, measured in tests:
            lines.append(f"  {name.rpartition('/')[2]}")
            lines += [f"    {what}: {figure}" for what, figure in measured.items()]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    sys.exit(main())
