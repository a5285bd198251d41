"""Stands in for Nsight Systems: it reports what the stand-in driver launched during a capture."""

import collections
import csv
import os
import subprocess
import sys

OPTIONS = "--trace", "--sample", "--capture-range", "--capture-range-end", "--output", "--format"

command, *words = sys.argv[1:]
options = {}
while words and words[0].startswith("--"):
    name, _, options[name] = words.pop(0).partition("=")
if "--help" in options:
    print(*OPTIONS, sep="\n")
elif unknown := options.keys() - set(OPTIONS):
    sys.exit(f"unrecognised option {unknown}")
elif command == "profile":
    recording = {"STANDIN_LAUNCHES": f"{options['--output']}.nsys-rep"}
    sys.exit(subprocess.call(words, env=os.environ | recording, close_fds=False))
else:
    kernels = collections.defaultdict(list)
    with open(words[0]) as launches:
        for line in launches:
            microseconds, name = line.rstrip().split(" ", 1)
            kernels[name].append(1000 * int(microseconds))
    table, total = csv.writer(sys.stdout), sum(map(sum, kernels.values()))
    table.writerow(["Time (%)", "Total Time (ns)", "Instances", "Avg (ns)", "Name"])
    for name, each in kernels.items():
        table.writerow([100 * sum(each) / total, sum(each), len(each), sum(each) / len(each), name])
