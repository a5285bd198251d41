"""GPU profiles: read, captured and compared kernel by kernel. Times are in microseconds."""

from dataclasses import dataclass

from wheelgap.plugin import Usage


@dataclass(frozen=True)
class Listing:
    """The kernels, or the copies, of one profile."""

    rows: dict[str, Usage]
    # The most time that a row can have without being listed; nothing in a whole table.
    unlisted_us: float = 0.0
    # The name that the file ends on, if the file may have been cut there.
    last_name: str | None = None


@dataclass(frozen=True)
class Summary:
    """One profile. Each note is a sentence whose subject, the profile, is left out."""

    kernels: Listing
    copies: Listing
    notes: tuple[str, ...] = ()
