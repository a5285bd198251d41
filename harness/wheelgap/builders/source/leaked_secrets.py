"""Whether a backend wrote a secret that its build was given into the wheel.

conda-build passes on none of the user's variables but a few, of which the proxies may hold a
password. The cell's flags and settings are the only other way in.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from wheelgap.builders.source.request import Request
from wheelgap.system import secrets
from wheelgap.system.text import some

_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY")
# A short value, a word, a number or a C type, as in -DSORT_KEY=natural, may be there by chance.
_ORDINARY = re.compile(r".{,7}|[a-z]{,12}|\d+|0x[\da-fA-F]{,8}|[a-z_]{,12}\d{,3}_t")


def faults(tree: Path, asked: Request) -> Iterator[str]:
    """For each setting whose secret is in an unpacked wheel, the files that hold it."""
    given = {
        "`cflags`": asked.cflags,
        "`config_settings`": asked.config_settings,
        **{name: (os.environ.get(name, ""),) for name in _PROXIES},
    }
    files = sorted(filter(Path.is_file, tree.rglob("*")))
    for origin, texts in given.items():
        values = [value.encode() for text in texts for value in _secrets_in(text)]
        holding = [file for file in files if any(value in file.read_bytes() for value in values)]
        if holding:
            names = some([file.relative_to(tree).as_posix() for file in holding])
            yield f"the build wrote the secret in {origin} into {names}. Build without that secret"


def _secrets_in(text: str) -> list[str]:
    """The parts of a text that would be masked in a log."""
    around = secrets.redact_evident(text).split(secrets.MASK)
    found = re.fullmatch("(.*)".join(map(re.escape, around)), text)
    return [value for value in (found.groups() if found else ()) if not _ORDINARY.fullmatch(value)]
