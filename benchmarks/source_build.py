"""Time one Pillow cell from its sdist to a verified wheel, once the compilers are cached.

A flag that is new each time keeps the cache and ccache from serving any of the work.
"""

import argparse
import os
import sys
import time

from wheelgap import builders
from wheelgap.matrix import Cell, Implementation
from wheelgap.system import machine

TARGET_SECONDS = 90


def main() -> int:
    argparse.ArgumentParser(description=__doc__).parse_args()
    cell = Cell(
        "source",
        "11.0.0",
        project="pillow",
        python="3.11",
        libjpeg=Implementation("turbo", "3.1.2"),
        cflags="-O3",
        host=("zlib",),
        variant="with-zlib",
    )
    builders.build(cell)  # fills the cache with the compilers, the libraries and the sdist
    started = time.monotonic()
    built = builders.build(cell.replaced(cflags=f"-O3 -frandom-seed={os.urandom(4).hex()}"))
    seconds = time.monotonic() - started
    assert not built.cached
    print(f"{seconds:.0f} s on {machine.core_count()} cores; the target is {TARGET_SECONDS} s.")
    return int(seconds > TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
