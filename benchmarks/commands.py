"""Whole commands: their ratios beside hyperfine's, and an upgrade of a whole environment explained.

Targets: each ratio is within 5% of hyperfine's, or their intervals overlap; and the upgrade's first
confirmed cause is the package that got slower.
"""

import argparse
import json
import math
import shlex
import sys
import time
from pathlib import Path
from typing import Any

from wheelgap import cache
from wheelgap.environments import conda, installer
from wheelgap.system import machine, process

AGREEMENT = 0.05
# What a data job asks for, before and after eighteen months of upgrades.
PINS = {
    "click": ("8.1.3", "8.1.7"),
    "flask": ("2.2.5", "3.0.3"),
    "jinja2": ("3.1.2", "3.1.4"),
    "jsonschema": ("4.17.3", "4.23.0"),
    "lxml": ("4.9.2", "5.3.0"),
    "markupsafe": ("2.1.2", "2.1.4"),
    "matplotlib": ("3.7.1", "3.9.2"),
    "networkx": ("3.1", "3.3"),
    "numpy": ("1.24.3", "1.26.4"),
    "openpyxl": ("3.1.2", "3.1.5"),
    "pandas": ("2.0.1", "2.2.3"),
    "pyyaml": ("6.0", "6.0.2"),
    "requests": ("2.29.0", "2.32.3"),
    "rich": ("13.3.5", "13.9.2"),
    "sqlalchemy": ("2.0.12", "2.0.35"),
    "werkzeug": ("2.2.3", "3.0.4"),
}
# Its release 2.1.4 made `striptags` quadratic. This is model-labelled, from its release notes.
SLOWER = "markupsafe"
JOB = """\
import jinja2, jsonschema, numpy as np, yaml

settings = yaml.safe_load("{title: Orders, rows: 1500}")
prices = np.random.default_rng(0).integers(1, 500, settings["rows"])
orders = [{"id": n, "note": f"<b>order</b> {n} for <i>{p}</i>"} for n, p in enumerate(prices)]
schema = {
    "type": "array",
    "items": {"$ref": "#/$defs/order"},
    "$defs": {"order": {"type": "object", "properties": {"id": {"type": "integer"}}}},
}
jsonschema.Draft202012Validator(schema).validate(orders)
notes = " ".join(each["note"] for each in orders) * 4
page = jinja2.Template("{{ title }}: {{ total }}. {{ notes | striptags | length }} characters")
print(page.render(title=settings["title"], total=int(np.sort(prices).sum()), notes=notes))
"""
COMMANDS = (
    "python job.py",
    "python -c 'import jsonschema'",
    "flask --version",
    "python -c 'import numpy as np; np.sort(np.random.default_rng(0).random(4 * 10**6))'",
    "python -c pass",
)


def environment(side: int) -> Path:
    """The prefix of the environment before the upgrade (0) or after it (1)."""
    pins = [f"{name}=={versions[side]}" for name, versions in PINS.items()]
    what, log = "Installing the job's packages", cache.new_log("commands")

    def fill(prefix: Path) -> None:
        python = conda.python("3.11")
        installer.uv("venv", "--allow-existing", "--python", python, prefix, what=what, log=log)
        installer.install(prefix / "bin/python", *pins, what=what, log=log)

    return cache.entry("environments", cache.key("data-job", pins), fill)


def wheelgap(folder: Path, *arguments: str) -> tuple[float, Any]:
    """The seconds that a command takes, and its JSON."""
    started = time.monotonic()
    command = [sys.executable, "-m", "wheelgap", *arguments, "--json"]
    document = json.loads(process.run(command, what="wheelgap", cwd=folder).stdout)
    return time.monotonic() - started, document


def hyperfine(folder: Path, words: str, prefixes: list[Path]) -> tuple[float, float, float]:
    """Its seconds, B's speed over A's, and the relative half-width of that ratio's 95% interval."""
    program = conda.environment("hyperfine", ["hyperfine"]) / "bin/hyperfine"
    sides = [f"{shlex.quote(str(each))}/bin/{words}" for each in prefixes]
    started = time.monotonic()
    options = "--shell=none", "--warmup=1", "--export-json=times.json"
    process.run([program, *options, *sides], what="hyperfine", cwd=folder)
    a, b = json.loads((folder / "times.json").read_text())["results"]
    errors = (each["stddev"] / each["mean"] / math.sqrt(len(each["times"])) for each in (a, b))
    return time.monotonic() - started, a["mean"] / b["mean"], 2 * math.hypot(*errors)


def agree(folder: Path, prefixes: list[Path]) -> bool:
    missed = False
    for words in COMMANDS:
        seconds, found = wheelgap(
            folder, "bench", *(f"env:{p}" for p in prefixes), "--command", words
        )
        (ours,) = found["comparisons"]
        theirs, ratio, error = hyperfine(folder, words, prefixes)
        low, high = (end or ours["ratio"] for end in ours["interval"])
        overlap = low <= ratio * (1 + error) and ratio * (1 - error) <= high
        agrees = overlap or abs(ours["ratio"] / ratio - 1) <= AGREEMENT
        missed |= not agrees
        print(
            f"{words[:34]:<36}wheelgap {ours['ratio']:.3f} [{low:.3f}, {high:.3f}] "
            f"in {seconds:.0f} s, hyperfine {ratio:.3f} ± {ratio * error:.3f} in {theirs:.0f} s: "
            f"{'agree' if agrees else 'DISAGREE'}",
            flush=True,
        )
    return not missed


def upgrade(folder: Path, prefixes: list[Path]) -> bool:
    sides = [f"env:{each}" for each in prefixes]
    counts = [len(list(each.glob("lib/*/site-packages/*.dist-info"))) for each in prefixes]
    seconds, found = wheelgap(folder, "diff", *sides)
    print(f"{counts[0]} and {counts[1]} packages; diff: {len(found['changes'])} in {seconds:.1f} s")
    seconds, found = wheelgap(folder, "explain", *sides, "--command", COMMANDS[0])
    (gap,) = found["gaps"]
    print(f"explain: {gap['ratio']:.2f}× in {seconds:.0f} s")
    for cause in gap["causes"]:
        print(f"  {cause['share'] or 0:.0%} {cause['status']}: {cause['summary']}")
        for change in cause["changes"]:
            print(f"      {change['status']}: {change['function']} in {change['file']}")
    confirmed = (each["component"] for each in gap["causes"] if each["status"] == "confirmed")
    return next(confirmed, None) == SLOWER


def main() -> None:
    sections = {"agree": agree, "upgrade": upgrade}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PART", help=f"of {', '.join(sections)}")
    names = parser.parse_args().names or sections
    print(machine.describe())
    prefixes = [environment(0), environment(1)]
    with cache.scratch() as folder:
        (folder / "job.py").write_text(JOB)
        met = [sections[name](folder, prefixes) for name in names]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
