"""Does on two processors what more decode threads could spoil, and saves each outcome.

There the unpatched wheel decodes on one thread, so its runs repeat and it survives a fork.

Usage: two_processors_probe.py FOLDER NAME, with the folder and results of patches_probe.py.
"""

from __future__ import annotations

import json
import os
import signal
import sys
from typing import Any

# Before MXNet and OpenMP count the processors.
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])

import mxnet as mx  # noqa: E402
import patches_probe as probe  # type: ignore[import-not-found]  # noqa: E402

# A child that works takes a fraction of a second.
HANG_SECONDS = 60


def one_epoch(**arguments: Any) -> str:
    try:
        return str(probe.epoch_digest(probe.open_iterator(**{**probe.PLAIN, **arguments})))
    except mx.MXNetError:
        return "refused"


def in_forked_child(**arguments: Any) -> str:
    """The outcome of an epoch, or the wait status of a child that hung or crashed."""
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        try:
            signal.alarm(HANG_SECONDS)
            os.write(writing, one_epoch(**arguments).encode())
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading) as pipe:
        outcome = pipe.read()
    status = os.waitpid(child, 0)[1]
    return f"ended with status {status}" if status else outcome


def main(folder: str, name: str) -> None:
    os.chdir(folder)
    with open("cases.json") as stream:
        cases = json.load(stream)
    others = {
        "the threads of a random iterator": probe.threads_granted(rand_mirror=True),
        "an iterator in a parent": one_epoch(preprocess_threads=2),
        "an iterator in a forked child": in_forked_child(preprocess_threads=2),
    }
    # In children, since a refused image may end the process.
    for kind in cases["oversized"]:
        others[f"an image that is too {kind} for OpenCV's limits"] = in_forked_child(
            path_imgrec=f"{kind}.rec", preprocess_threads=1
        )
        others[f"image.imdecode of an image that is too {kind}"] = probe.decodes(f"{kind}.rec")
    results = {"repeating": probe.iterators(cases["repeating"], name), "others": others}
    with open(name + ".json", "w") as stream:
        json.dump(results, stream)


if __name__ == "__main__":
    main(*sys.argv[1:])
