"""`wheelgap bisect` beside `asv find`, over 64 commits of a small C project.

Target: the planted commit is found five times in five, in at most half of asv's time.

The history starts from ujson's sdist. Each commit rewords an error message in one C file, and a
seeded one also makes `dumps` 15% slower. Both tools have their Python and their own tools installed
beforehand, and start each trial with nothing built. asv runs on the same Python, and builds each
commit with one `pip wheel`, where its default would build twice. It explains nothing, so wheelgap
only finds and confirms the commit, unless --explain is given.
"""

import argparse
import json
import os
import random
import re
import statistics
import sys
import time
from pathlib import Path

from checkouts import git, make_checkout

from wheelgap import cache
from wheelgap.environments import conda, installer
from wheelgap.index.pythons import OWN_PYTHON
from wheelgap.system import machine, process

ASV, COMMITS, MOST_OF_ASVS_TIME = "asv==0.6.6", 64, 0.5
EDITED = ("python/JSONtoObj.c", "python/objToJSON.c", "lib/ultrajsondec.c", "lib/ultrajsonenc.c")
MESSAGE = re.compile(r'(?:SetError|PyErr_\w+) ?\([^"\n]*"(?=[A-Za-z])')
# Without this, a reworded message can move the hot code, and change its speed by half the plant.
ALIGNED = "-falign-functions=64"
SETUP = "import ujson; rows = [{'id': n, 'name': 'row', 'tags': [1, 2, 3]} for n in range(200)]"
STATEMENT = "ujson.dumps(rows)"
# Three calls in twenty do their work twice, which is 15% on any processor.
PLANTED = """\
static PyObject* checkedDumps(PyObject* self, PyObject *args, PyObject *kwargs)
{
  static unsigned calls;
  if (calls++ * 3 % 20 < 3) Py_XDECREF(objToJSON(self, args, kwargs));
  return objToJSON(self, args, kwargs);
}

"""


def make_history(folder: Path, seed: int) -> tuple[Path, str]:
    """A repository, and the hash of its slow commit."""
    checkout, chance = make_checkout("ujson", "5.10.0", folder), random.Random(seed)
    git(checkout, "rm", "--quiet", "python/version.h")  # each build writes it
    text = (checkout / "setup.py").read_text()
    (checkout / "setup.py").write_text(
        text.replace('"-D_GNU_SOURCE"', f'"-D_GNU_SOURCE", "{ALIGNED}"')
    )
    git(checkout, "commit", "--all", "--amend", "--no-edit")
    git(checkout, "tag", "--force", "v5.10.0")
    # asv leaves out a range's first commit, so the one after that must be quick too.
    slow, found = chance.randint(2, COMMITS), ""
    for number in range(1, COMMITS + 1):
        text = (file := checkout / chance.choice(EDITED)).read_text()
        at = chance.choice(list(MESSAGE.finditer(text))).end()
        file.write_text(f"{text[:at]}E{number}: {text[at:]}")
        if number == slow:
            text = (file := checkout / "python/ujson.c").read_text()
            text = text.replace(
                '"dumps", (PyCFunction) objToJSON', '"dumps", (PyCFunction) checkedDumps'
            )
            file.write_text(text.replace("static PyMethodDef", f"{PLANTED}static PyMethodDef", 1))
        git(checkout, "commit", "--all", "-m", f"Number an error message ({number})")
        if number == slow:
            found = process.run(["git", "rev-parse", "HEAD"], what="git", cwd=checkout).stdout
    return checkout, found.strip()


def with_wheelgap(checkout: Path, own_cache: Path, *arguments: str) -> tuple[float, list[str]]:
    """The seconds that a command takes with nothing built, and the commits that it names."""
    built = "wheels", "wheelgap-revisions", "fingerprints", "environments/ujson-*"
    for each in (path for pattern in built for path in own_cache.glob(pattern)):
        cache.remove(each)
    command = [
        sys.executable,
        "-m",
        "wheelgap",
        *arguments,
        "--setup",
        SETUP,
        "--workload",
        STATEMENT,
    ]
    env, started = os.environ | {"WHEELGAP_CACHE": str(own_cache)}, time.monotonic()
    done = process.run([*command, "--json"], what="wheelgap", cwd=checkout, env=env)
    seconds, steps = time.monotonic() - started, json.loads(done.stdout).get("steps", ())
    return seconds, [each["b"].removeprefix("git:") + "?" * bool(each["between"]) for each in steps]


def install_asv(folder: Path) -> Path:
    log = cache.new_log("asv")
    installer.uv("venv", "--python", conda.python(OWN_PYTHON), folder, what="venv", log=log)
    installer.install(folder / "bin/python", ASV, what="Installing asv", log=log)
    return folder / "bin/asv"


def with_asv(asv: Path, checkout: Path) -> tuple[float, list[str]]:
    """As `with_wheelgap`. Its environment and its clone are made before the clock starts."""
    (suite := checkout.with_name("asv") / "benchmarks").mkdir(parents=True)
    (suite / "__init__.py").touch()
    (suite / "dumps.py").write_text(f"{SETUP}\ndef time_dumps(): {STATEMENT}\n")
    settings = {
        "version": 1,
        "project": "ujson",
        "repo": str(checkout),
        "branches": ["HEAD"],
        "environment_type": "virtualenv",
        "build_command": ["python -m pip wheel --no-deps -w {build_cache_dir} {build_dir}"],
    }
    (suite.parent / "asv.conf.json").write_text(json.dumps(settings))
    # asv writes its description of the machine into the home folder.
    env = os.environ | _pip_settings() | {"HOME": str(suite.parent)}

    def run(*arguments: str, check: bool = True) -> str:
        return process.run(
            [asv, *arguments], what="asv", cwd=suite.parent, env=env, check=check
        ).stdout

    run("machine", "--yes")
    run("setup", check=False)  # which exits with 1 even when it succeeds
    started = time.monotonic()
    said = run("find", "v5.10.0..HEAD", "time_dumps")
    return time.monotonic() - started, re.findall(r"regression found: ([0-9a-f]+)", said)


def _pip_settings() -> dict[str, str]:
    """What lets pip find the user's settings and its cache from another home folder."""
    usual = {"XDG_CONFIG_HOME": ".config", "XDG_CACHE_HOME": ".cache"}
    return {name: os.environ.get(name, str(Path.home() / each)) for name, each in usual.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=5, help="of wheelgap")
    parser.add_argument("--asv-trials", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--explain", action="store_true", help="also profile and swap")
    args = parser.parse_args()
    print(machine.describe())
    lean = [] if args.explain else ["--no-profile", "--no-experiments"]
    results: dict[str, list[tuple[float, bool]]] = {"wheelgap": [], "asv": []}
    with cache.scratch() as top:
        asv = install_asv(top / "asv") if args.asv_trials else top
        for trial in range(max(args.trials, args.asv_trials)):
            (folder := top / str(seed := args.first_seed + trial)).mkdir()
            checkout, planted = make_history(folder, seed)
            answers = {}
            if trial < args.trials:
                if not trial:  # installs Python, ccache, the build's requirements and NumPy
                    with_wheelgap(checkout, top / "cache", "bench", "git:HEAD", "--budget=1")
                asked = "bisect", "git:v5.10.0..HEAD", *lean
                answers["wheelgap"] = with_wheelgap(checkout, top / "cache", *asked)
            if trial < args.asv_trials:
                answers["asv"] = with_asv(asv, checkout)
            for tool, (seconds, named) in answers.items():
                is_right = len(named) == 1 and planted.startswith(named[0])
                results[tool].append((seconds, is_right))
                verdict = "right" if is_right else f"WRONG: {named}, not {planted}"
                print(f"seed {seed}  {tool:8} {seconds:5.1f} s  {verdict}", flush=True)
    times = {tool: statistics.median(s for s, _ in own) for tool, own in results.items() if own}
    for tool, seconds in times.items():
        hits = sum(is_right for _, is_right in results[tool])
        print(f"{tool}: {hits} of {len(results[tool])} found, in a median of {seconds:.1f} s")
    part = times["wheelgap"] / times["asv"] if len(times) == 2 else 0
    if part:
        print(f"wheelgap takes {part:.2f} of asv's time; the target is {MOST_OF_ASVS_TIME}")
    return int(part > MOST_OF_ASVS_TIME or not all(hit for _, hit in results["wheelgap"]))


if __name__ == "__main__":
    sys.exit(main())
