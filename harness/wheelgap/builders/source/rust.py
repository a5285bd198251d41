"""What a Rust build needs of the user's settings, and what it leaves in a file."""

import json
import os
import re
from pathlib import Path

from wheelgap.introspect.binaries import elf

# Written by the recipe's rustc.py.
_SECTION = ".rustc.command.line"
_REGISTRY_SETTING = re.compile(r"CARGO_(HOME|(REGISTRY|REGISTRIES|HTTP|NET)_\w+)")
# Cargo's ways to say that it could not get a crate.
_UNFETCHED = re.compile(
    r"(?:failed to (?:get|download|load source for dependency)|no matching package named"
    r"|failed to select a version for the requirement) `([\w-]+)|searched package name: `([\w-]+)"
)


def registry_settings() -> dict[str, str]:
    """The user's variables that tell Cargo where crates come from."""
    found = {name: value for name, value in os.environ.items() if _REGISTRY_SETTING.fullmatch(name)}
    return found | (
        {"CARGO_HOME": os.path.abspath(home)} if (home := found.get("CARGO_HOME")) else {}
    )


def unfetched(log: str) -> str | None:
    """The crate that a failed build could not get, if that is why it failed."""
    return found[1] or found[2] if (found := _UNFETCHED.search(log)) else None


def options(path: Path) -> dict[str, str] | None:
    """The -C options with which the cell's Rust linked an ELF file; None if it did not."""
    with elf.open_elf(path) as opened:
        section = opened.section(_SECTION)
        return dict(json.loads(bytes(opened.contents(section)))) if section else None
