"""The standard streams, and the one writer to stdout."""

import errno
import io
import os
import sys

from wheelgap.errors import BadInput, EnvironmentLacks


def prepare() -> None:
    """Make the streams safe to use, whatever state and locale the process was started in.

    A closed stream's descriptor is filled, since the next file to be opened would get it. What goes
    to a closed stderr is dropped. A closed stdout still fails, when a result is printed.
    """
    for name, mode in (("stdin", os.O_RDONLY), ("stdout", os.O_RDONLY), ("stderr", os.O_WRONLY)):
        if getattr(sys, name) is None:
            stand_in = os.open(os.devnull, mode)
            setattr(sys, name, os.fdopen(stand_in, "r" if name == "stdin" else "w"))
    if isinstance(sys.stdout, io.TextIOWrapper):
        # An ASCII locale has no arrows, and a result is worth more than its typography.
        sys.stdout.reconfigure(errors="replace")


def show(text: str) -> None:
    """Write to stdout at once. Raises `EnvironmentLacks` if it is closed or full."""
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except OSError as error:
        # Python would try again as it exits, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            raise
        cause, fix = error.strerror, "Make room where the output goes, or send it elsewhere."
        if error.errno == errno.EBADF:
            cause, fix = "it is closed", "To drop the output, send it to /dev/null."
        raise EnvironmentLacks(f"Cannot print the result to stdout: {cause}. {fix}") from None


def show_file(text: str) -> None:
    """Print a document in UTF-8, whatever the locale."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    show(text)


def show_page(html: str) -> None:
    """Print an HTML page. Raises `BadInput` if stdout is a terminal."""
    if sys.stdout.isatty():
        raise BadInput("The page is for a browser. Send it to a file: add `> page.html`.")
    show_file(html)
