"""Build a cell, then build it again from its record in an empty cache, and compare the bytes.

The second build compiles everything anew, with another umask, time zone and locale, in a cache
whose path has spaces and an accent.
"""

import argparse
import os
import sys
import time

from wheelgap import builders, cache, matrix
from wheelgap.system import process, progress


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cell", nargs="?", default="relink-1.9.1-cv4.10.0-turbo3.1.2")
    (cell,) = matrix.select(matrix.load(None), [parser.parse_args().cell])
    first = builders.build(cell)
    print(f"{first.cell}  SHA-256 {first.sha256}", flush=True)
    started = time.monotonic()
    with cache.scratch() as folder:
        env = os.environ | {"WHEELGAP_CACHE": str(folder / "un autre caché"), "TZ": "Asia/Tokyo"}
        command = [sys.executable, "-m", "wheelgap", "build", "--again", str(first.path)]
        # conda-build works under TMPDIR when the cache's path is not plain.
        env |= {"LC_ALL": "C", "TMPDIR": str(folder)}
        with process.spawn(command, env=env, umask=0o077) as child:
            child.wait()
    print(f"The second build took {progress.duration(time.monotonic() - started)}.")
    return child.returncode


if __name__ == "__main__":
    sys.exit(main())
