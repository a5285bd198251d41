"""Published leaks, slower imports and harmless caches, and what `wheelgap explain` makes of each.

The answers are model-labelled, from the projects' release notes and issues. Targets: each leak is
called one and its cause confirmed, no cache is called a leak or said to grow, and each slower
import is named.
"""

import argparse
import json
import sys
import time
from dataclasses import dataclass
from typing import Any

from wheelgap.system import machine, process

NUMBERS = "import itertools; count = itertools.count().__next__"


@dataclass(frozen=True)
class Case:
    """`leaks` is the side that does. `imports` are the modules of which one must be named."""

    a: str
    b: str
    options: tuple[str, ...]
    leaks: str | None = None
    imports: tuple[str, ...] = ()


def statement(setup: str, workload: str, *more: str) -> tuple[str, ...]:
    return "--setup", setup, "--workload", workload, *more


CASES = {
    "multidict": Case(
        "multidict==6.2.0", "multidict==6.3.1",
        statement("from multidict import CIMultiDict", "CIMultiDict({'Accept': 'text/plain'})"),
        leaks="b",
    ),
    "ujson": Case(
        "ujson==2.0.2", "ujson==2.0.3",
        statement(f"import ujson; {NUMBERS}", "ujson.dumps({str(count()): 1})"),
        leaks="a",
    ),
    # Caches that every run misses, and cycles that only the collector frees.
    "yarl-cache": Case(
        "yarl==1.9.4", "yarl==1.18.3",
        statement(f"from yarl import URL; {NUMBERS}", "URL(f'https://h{count()}.example/a').host"),
    ),
    "jiter-cache": Case(
        "pydantic-core==2.16.3", "pydantic-core==2.18.4",
        statement(f"import pydantic_core as p; {NUMBERS}", "p.from_json(f'[\"w{count()}\"]')"),
    ),
    "regex-cache": Case(
        "regex==2023.12.25", "regex==2024.11.6",
        statement(f"import regex; {NUMBERS}", "regex.match(f'a{count()}+', 'a')"),
    ),
    "jinja-cycles": Case(
        "jinja2==3.0.3", "jinja2==3.1.4",
        statement("import jinja2", "jinja2.Environment().from_string('{{ a }}').render(a=1)"),
    ),
    # httpx 0.20 imports its command line, wherever the packages for that are installed.
    "httpx-start": Case(
        "httpx==0.19.0", "httpx==0.20.0",
        statement("import httpx", "str(httpx.codes.OK)", "--with=rich", "--with=click"),
        imports=("httpx._main",),
    ),
    "humanize-command": Case(
        "humanize==3.13.1", "humanize==3.9.0",
        ("--command", "python -c 'import humanize'", "--with=setuptools==69.5.1"),
        imports=("pkg_resources",),
    ),
}  # fmt: skip


def explained(case: Case, budget: float) -> Any:
    options = [*case.options, "--threads=1", f"--budget={budget}", "--json"]
    command = [sys.executable, "-m", "wheelgap", "explain", case.a, case.b, *options]
    done = process.run(command, what="wheelgap explain", check=False)
    answer = json.loads(done.stdout or '{"gaps": [], "skipped": []}')
    return answer["gaps"][0] if answer["gaps"] else {"failure": answer["skipped"] or done.stderr}


def faults(case: Case, gap: Any) -> list[str]:
    if "failure" in gap:
        return [f"not run: {gap['failure']}"]
    growth = next((e for e in gap["comparison"]["excesses"] if e["measure"] == "growth"), None)
    found = [f"said to grow: {growth}"] if growth and not case.leaks else []
    if case.leaks:
        causes = [c for e in gap["other_gaps"] if e["measure"] == "growth" for c in e["causes"]]
        if not (
            growth and growth["is_leak"] and growth[case.leaks] == max(growth["a"], growth["b"])
        ):
            found.append("the leak was missed")
        if not any(each["status"] == "confirmed" for each in causes):
            found.append("no cause of the leak is confirmed")
        if getattr(case, case.leaks).replace("==", " ") in (gap["remedy"] or ""):
            found.append(f"the remedy takes the leak: {gap['remedy']}")
    if case.imports and not {*case.imports} & {*named_imports(gap)}:
        found.append(f"{' or '.join(case.imports)} is not named")
    return found


def named_imports(gap: Any) -> list[str]:
    return [one["module"] for each in (gap, *gap["other_gaps"]) for one in each["imports"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}")
    parser.add_argument("--budget", type=float, default=60, help="seconds for each (default 60)")
    args = parser.parse_args()
    names, right = args.names or list(CASES), 0
    for name in names:
        started = time.monotonic()
        gap = explained(CASES[name], args.budget)
        wrong = faults(CASES[name], gap)
        lines: list[object] = [*wrong]
        right += not wrong
        if measured := gap.get("comparison"):
            others = [
                (e["measure"], [c["summary"] for c in e["causes"]]) for e in gap["other_gaps"]
            ]
            lines += [measured["memory"], measured["startup"], *others, *named_imports(gap)]
        outcome = f"{'WRONG' if wrong else 'right'}  {time.monotonic() - started:3.0f} s"
        print(f"{name:<18} {outcome}", *lines, sep="\n    ", flush=True)
    print(f"{right} of {len(names)} right, on {machine.describe().cpu}")
    sys.exit(right < len(names))


if __name__ == "__main__":
    main()
