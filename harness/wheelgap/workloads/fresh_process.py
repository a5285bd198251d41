"""Times imports, each in a new Python that has started and run its setup beforehand."""

from __future__ import annotations

import os
import subprocess
import sys
from typing import Any

# It imports nothing itself, so that the statement pays for all that it needs.
_CHILD = """
import posix, sys
path, context, setup, statement, orders, replies = eval(sys.stdin.read())
sys.path[:] = path
names = {"__name__": "__main__", "context": type(sys.implementation)(**context)}
exec(compile(setup, "<setup>", "exec"), names)
code, before = compile(statement, "<statement>", "exec"), len(sys.modules)
posix.write(replies, b"r")
if posix.read(orders, 1):
    exec(code, names)
    posix.write(replies, b"y" if len(sys.modules) > before else b"n")
    posix.read(orders, 1)
"""


class FreshProcess:
    """`prepare` starts a process, and `run` has it run the statement once."""

    def __init__(self, context: Any) -> None:
        self._context = context
        self._child: subprocess.Popen[bytes] | None = None
        self._orders = self._replies = -1

    def prepare(self) -> None:
        if self._child:
            os.close(self._orders)
            os.close(self._replies)
            self._child.wait()
        (reads, self._orders), (self._replies, writes) = os.pipe(), os.pipe()
        context = self._context
        fields = {**context._data, **vars(context)}
        told = sys.path, fields, context.setup, context.statement, reads, writes
        self._child = subprocess.Popen(
            [sys.executable, "-c", _CHILD],
            stdin=subprocess.PIPE,
            pass_fds=(reads, writes),
        )
        os.close(reads)
        os.close(writes)
        assert self._child.stdin
        with self._child.stdin as stream:
            stream.write(ascii(told).encode())
        self._reply()

    def run(self) -> int:
        os.write(self._orders, b".")
        if self._reply() == b"n":
            raise NotImplementedError(
                "The statement imports nothing that Python and the setup have not imported "
                "already. To time an import, leave it out of the setup."
            )
        return 1

    def _reply(self) -> bytes:
        reply = os.read(self._replies, 1)
        if not reply:
            raise RuntimeError("The import failed in a new process.")
        return reply
