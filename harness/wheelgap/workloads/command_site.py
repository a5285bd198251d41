"""Stands in for `sitecustomize` during one run of a command, to run a probe in each process.

It imports nothing that the command could be seen to import.
"""

import atexit
import os
import sys
import time


def enter(probe: str) -> None:
    """Run the probe's script and the real `sitecustomize`, and save `report()` at the end."""
    folder = os.path.dirname(__file__)
    sys.path.remove(folder)
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = type(ours)("sitecustomize")
    names = {"__name__": "wheelgap_probe", "__file__": probe}
    with open(probe, "rb") as script:
        exec(compile(script.read(), probe, "exec"), names)

    def save() -> None:
        answer, path = ascii(eval("report()", names)), f"{folder}/{time.time_ns()}-{os.getpid()}"
        with open(path, "w") as file:
            file.write(answer)
        os.rename(path, f"{path}.report")  # A process may be ended while it writes.

    def leave(status: int, real: "object" = os._exit) -> None:
        try:
            save()
        finally:
            real(status)  # type: ignore[operator]

    atexit.register(save)
    os._exit = leave  # type: ignore[assignment]  # which is how a forked worker ends
