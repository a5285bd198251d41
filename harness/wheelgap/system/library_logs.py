"""Keeps the libraries that wheelgap uses out of the log of a program that calls its API."""

import logging

_LIBRARIES = (
    *("httpx2", "httpcore2", "asyncio", "filelock"),
    *("auditwheel", "charset_normalizer", "matplotlib", "PIL"),
)


def quieten() -> None:
    """Let them log only warnings, unless the program has given one a level of its own.

    nox shows every logger's debug lines, and the HTTP client's hold URLs with their tokens.
    """
    for logger in map(logging.getLogger, _LIBRARIES):
        if logger.level == logging.NOTSET:
            logger.setLevel(logging.WARNING)
