"""conda-build, for a recipe that needs no package of ours. Runs on conda-build's own Python.

Before each solve, conda-build asks whether its index is empty. That makes a Python object of every
package on conda-forge, which is half of the time of a small build. The solver wants the index
only to find local channels in it, so here the answer is given without looking.
"""

import importlib
import sys
from typing import Any


def main() -> None:
    index: Any = importlib.import_module("conda.core.index").Index
    index.__bool__ = lambda self: False
    sys.exit(importlib.import_module("conda_build.cli.main_build").execute())


if __name__ == "__main__":
    main()
