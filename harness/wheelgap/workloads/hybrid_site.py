"""Runs at every start of a hybrid's interpreter, so it imports nothing that is not loaded yet."""

import os
import site
import sys


def enter(sites: "list[str]", moved: "dict[str, str]") -> None:
    """Add the folders of packages, and put each folder's mirror in its place on sys.path.

    `moved` gives the mirror of each folder, in the order of the side's own sys.path.
    """
    for folder in sites:
        if folder not in sys.path:
            site.addsitedir(folder)
    order = list(moved.values())
    path = [each if each in order else moved.get(os.path.realpath(each), each) for each in sys.path]
    ordered = iter(sorted((each for each in path if each in order), key=order.index))
    sys.path[:] = [next(ordered) if each in order else each for each in path]
