"""Says what one of a command's Python processes has loaded. See `command.Command.run_with`."""

import os
import sys


def report() -> "dict[str, object]":
    plain = (each for each in list(sys.modules.items()) if issubclass(type(each[1]), type(sys)))
    # Not by getattr, which would make a lazy module load.
    fields = {name: object.__getattribute__(module, "__dict__") for name, module in plain}
    files = {
        name: own.get("__file__") for name, own in fields.items() if own.get("__name__") == name
    }
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        mapped = maps.read()
    return {
        "prefix": sys.prefix,
        "path": list(map(os.path.abspath, sys.path)),
        "modules": {name: os.path.abspath(f) for name, f in files.items() if isinstance(f, str)},
        "maps": mapped,
    }
