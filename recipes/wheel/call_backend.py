"""Calls one hook of a build backend. Runs on the wheel's own Python, 3.7 or later.

Usage: call_backend.py CALL.json. The file names the backend, its path, the hook and the hook's
arguments, and is overwritten with what the hook returns.
"""

import errno
import functools
import importlib
import json
import os
import re
import sys

_DEVELOPMENT_FILES = re.compile(
    r"(/usr(/local)?)?(/include(/.*)?|/lib(64)?(/[^/]+)?/lib[^/]*\.(so|a))"
)


class StatWithoutMachine:
    """os.stat, to which this machine's headers and link libraries are absent, as to the compiler.

    A setup.py that found /usr/include/tiff.h would switch on a feature that cannot be compiled.
    It is no function, since pathlib before 3.11 keeps os.stat in a class, where one would be bound.
    """

    def __init__(self, real):
        functools.update_wrapper(self, real)

    def __call__(self, path, *arguments, **options):
        name = "" if isinstance(path, int) else os.path.normpath(os.fsdecode(path))
        if _DEVELOPMENT_FILES.fullmatch(name):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        return self.__wrapped__(path, *arguments, **options)


def hide_machine():
    os.stat = StatWithoutMachine(os.stat)
    for functions in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        functions.add(os.stat)


def main(file):
    with open(file) as stream:
        call = json.load(stream)
    sys.path[:1] = map(os.path.abspath, call["path"])
    module, _, attributes = call["backend"].partition(":")
    backend = importlib.import_module(module)
    for name in filter(None, attributes.split(".")):
        backend = getattr(backend, name)
    if call["hook"] == "build_wheel" or hasattr(backend, call["hook"]):
        answer = getattr(backend, call["hook"])(*call["arguments"])
    else:
        answer = []
    with open(file, "w") as stream:
        json.dump(answer, stream)


# Also on import: from Python 3.14 on, that is how a backend's worker processes start.
if "WHEELGAP_ON_MACHINE" not in os.environ:
    hide_machine()
if __name__ == "__main__":
    main(sys.argv[1])
