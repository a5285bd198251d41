"""An excess in words, for the gate, the causes and the reports alike."""

from wheelgap.measure.model import Excess, OtherMeasure

TITLES: dict[OtherMeasure, str] = {"growth": "growth", "peak": "peak memory", "startup": "start-up"}
_BYTES = (("GB", 1e9), ("MB", 1e6), ("kB", 1e3), ("B", 1.0))
_SECONDS = (("s", 1.0), ("ms", 1e-3))


def figure(measure: OtherMeasure, value: float, sign: str = "") -> str:
    """A value of a measure, to three figures. With the `sign` +, it has one.

    >>> figure("growth", 1234.5), figure("startup", 0.25, "+")
    ('1.23 kB', '+250 ms')
    """
    units = _SECONDS if measure == "startup" else _BYTES
    name, size = next((each for each in units if abs(value) >= each[1]), units[-1])
    scaled = value / size
    digits = 0 if abs(scaled) >= 100 or not scaled else 1 if abs(scaled) >= 10 else 2
    return f"{scaled:{sign}.{digits}f} {name}"


def of(excess: Excess, item: str, names: tuple[str, str] = ("A", "B")) -> str:
    """A sentence without its full stop, as in "B leaks 1.06 kB per call, ..."."""
    own, other = names[excess.side], names[1 - excess.side]
    low, high = sorted((excess.a, excess.b))
    less, more = figure(excess.measure, low), figure(excess.measure, high)
    if excess.measure != "growth":
        times = f"{high / low:.2f}× " if low else ""
        verb = "needs" if excess.measure == "peak" else "takes"
        what = "as much memory at its peak" if excess.measure == "peak" else "as long to start"
        return f"{own} {verb} {times}{what} as {other}: {more} against {less}"
    beside = f", and {other} grows by {less}" if low else ""
    watched = f"{figure('peak', excess.gained or 0)} and {excess.items or 0:,.0f} {item}s"
    if excess.is_leak:
        return f"{own} leaks {more} per {item}{beside}: it was still growing after {watched}"
    return (
        f"{own} grows by {more} per {item}{beside}: a leak, or a cache that was not full after "
        f"{watched}"
    )
