"""The path in a Rust symbol of the legacy mangling, which resembles that of C++."""

import re

_SYMBOL = re.compile(r"_ZN(\d.*)17h[0-9a-f]{16}E(\.[\w.]+)?")
_LENGTH = re.compile(r"\d+")
_ESCAPES = {"LT": "<", "GT": ">", "u20": " ", "u7b": "{"}


def path(symbol: str) -> str | None:
    """As in "app::Reader::next", or None for any other symbol.

    A method goes by its type and not its trait, and a closure by the function that it is in.
    """
    if not (found := _SYMBOL.fullmatch(symbol)):
        return None
    rest, parts = found[1], list[str]()
    while length := _LENGTH.match(rest):
        end = length.end() + int(length[0])
        part, rest = re.sub(r"^_(?=\$)", "", rest[length.end() : end]), rest[end:]
        part = re.sub(r"\$(\w+)\$", lambda each: _ESCAPES.get(each[1], " "), part)
        if part.startswith("<"):
            # <Type as Trait>, <impl Trait for Type> or <impl Type>, each with its whole path.
            kind = re.sub(r"^<(impl (.* for )?)?( |mut |dyn )*", "", part)
            parts = re.split(r"[<> ]", kind)[0].split("..")
        elif not part.startswith("{"):
            parts.append(part.partition("<")[0])
    return "::".join(filter(None, parts)) or None
