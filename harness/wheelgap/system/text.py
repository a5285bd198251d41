"""Text for messages, and text from users and wheels made safe to show."""

import re
from collections.abc import Sequence

from wheelgap.system.secrets import redact

_CONTROLS = "\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_UNPRINTABLE = re.compile(f"[{_CONTROLS}]")
_BREAKING = re.compile(f"[\n{_CONTROLS}]")
# CI systems take for a command a line that starts with `::`, or that has `##[` or `##vso[`.
_CI_COMMAND = re.compile(r"^([^\S\n]*+):(?=:)|#(?=#(?:vso|teamcity)?\[)", re.M)


def printable(text: str) -> str:
    """Text without credentials, with controls, undecodable bytes and CI commands spelled out."""
    plain = _UNPRINTABLE.sub(_spelled_out, redact(text))
    return _CI_COMMAND.sub(lambda found: f"{found[1] or ''}\\x{ord(found[0][-1]):02x}", plain)


def decode(raw: bytes) -> str:
    """The text of a file that was saved as UTF-8, UTF-16 or Latin-1."""
    import charset_normalizer

    encodings = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "latin_1"]
    return str(charset_normalizer.from_bytes(raw, cp_isolation=encodings, threshold=1).best() or "")


def one_line(name: str) -> str:
    """A name with its line breaks and controls spelled out, so that it cannot forge a line."""
    return _BREAKING.sub(_spelled_out, name)


def _spelled_out(found: re.Match[str]) -> str:
    return ascii(found[0])[1:-1]


def amount(size: float) -> str:
    """A number of bytes, as people read it."""
    if size >= 10**9:
        return f"{size / 10**9:.1f} GB"
    return f"{size / 10**6:.0f} MB" if size >= 10**6 else f"{size / 1000:.0f} kB"


def some(names: Sequence[str], shown: int = 4) -> str:
    """The first few names, and how many more there are."""
    more = len(names) - shown
    return ", ".join(names[:shown]) + (f" and {more} more" if more > 0 else "")


def counted(count: int, noun: str) -> str:
    """A number with its noun, as in "1 file" and "2 files"."""
    return f"{count} {noun}{'s' * (count != 1)}"


def speed_ratio(ratio: float, digits: int = 2) -> str:
    """One speed over another, in words that cannot be read the wrong way round.

    1.71 is `1.71× as fast`, and 0.095 is `10.5× as long`. A figure below 10 has `digits` decimals.
    """
    factor = max(ratio, 1 / ratio)
    return f"{factor:.{_decimals(factor, digits)}f}× as {'long' if ratio < 1 else 'fast'}"


def speed_interval(
    ratio: float, interval: tuple[float | None, float | None], digits: int = 2
) -> str:
    """The interval that goes with `speed_ratio`: for 0.5, (0.4, 0.8) is `[1.25, 2.50]`."""
    low, high = interval
    if not low or not high:
        return "(too few pairs for an interval)"
    if ratio < 1:
        low, high = 1 / high, 1 / low
    decimals = _decimals(max(ratio, 1 / ratio), digits)
    return f"[{low:.{decimals}f}, {high:.{decimals}f}]"


def _decimals(factor: float, digits: int) -> int:
    return max(digits - (factor >= 10) - (factor >= 100), 0)
