"""Cargo's RUSTC_WRAPPER: gives the cell's flags to the code that goes into the wheel.

Usage: rustc.py FLAGS_AS_JSON RUSTC ARGUMENT...

RUSTFLAGS would replace the project's own flags, where these follow them. rustc keeps no record of
its options, so those of each library and program are linked into it as a section.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

SECTION = ".rustc.command.line"
# These shape no code, and may hold a path.
_UNRECORDED = ("extra-filename", "incremental", "link-arg", "link-args", "linker", "metadata")
# R keeps the linker from discarding the section.
_ASSEMBLY = """\
.section {section},"R",@progbits
.incbin "{file}"
.section .note.GNU-stack,"",@progbits
"""


def values(words, option):
    """The values of an option, which may be written `-C x`, `-Cx` or `--codegen=x`."""
    for word, following in zip(words, [*words[1:], ""], strict=True):
        if word.startswith(option):
            yield word.removeprefix(option).removeprefix("=") or following


def recorded(words):
    """The options for code generation, by name. Of two for one name, the last wins."""
    pairs = (each.partition("=") for each in values(words, "-C"))
    return {
        name: "" if name.startswith("profile-") else value
        for name, _, value in pairs
        if name not in _UNRECORDED
    }


def record_object(words):
    file = Path(os.environ["TMPDIR"], f"rustc-{next(values(words, '--crate-name'))}.json")
    file.write_text(json.dumps(recorded(words), sort_keys=True))
    text, made = _ASSEMBLY.format(section=SECTION, file=file), file.with_suffix(".o")
    subprocess.run(["as", "-o", made], input=text.encode(), check=True)
    return made


def main(flags, *words):
    # Build scripts and macros run on this machine, and Cargo names no target for them.
    if any(values(words, "--target")):
        words = [*words, *json.loads(flags)]
        is_linked = {"cdylib", "bin"} & {*values(words, "--crate-type")}
        if is_linked and any("link" in each for each in values(words, "--emit")):
            words.append(f"-Clink-arg={record_object(words)}")
    os.execvp(words[0], words)


if __name__ == "__main__":
    main(*sys.argv[1:])
