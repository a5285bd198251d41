"""The wheels' components side by side: those that differ, and those that all wheels share."""

from collections.abc import Mapping
from dataclasses import dataclass

from wheelgap.introspect.model import Fingerprint
from wheelgap.introspect.signatures import families
from wheelgap.report.inside import gpu_code
from wheelgap.report.run_terminal import described

_GPU = "GPU code"


@dataclass(frozen=True)
class Entry:
    """What differs is against the first row. What is unknown is not said to differ."""

    text: str
    linkage: str
    text_differs: bool = False
    linkage_differs: bool = False


@dataclass(frozen=True)
class Table:
    names: list[str]
    rows: list[tuple[str, list[Entry]]]
    shared: dict[str, Entry]


def side_by_side(fingerprints: Mapping[str, Fingerprint], first: str | None) -> Table:
    order = sorted(fingerprints, key=lambda label: label != first)
    found = dict.fromkeys(_column(c.name) for label in order for c in fingerprints[label].active())
    always = [_column(family.members[0]) for family in families.known() if family.in_summary]
    names = sorted(found, key=lambda name: (*always, name).index(name))
    held = {name: [_entry(fingerprints[label], name) for label in order] for name in names}
    if any(inside.cuda for inside in fingerprints.values()):
        names.append(_GPU)
        held[_GPU] = [_gpu_code(fingerprints[label]) for label in order]
    shown = [name for name in names if name in always or len(set(held[name])) > 1]
    rows = [
        (label, [_against(held[name][at], held[name][0]) for name in shown])
        for at, label in enumerate(order)
    ]
    return Table(shown, rows, {name: held[name][0] for name in names if name not in shown})


def _column(component: str) -> str:
    """The members of a family that belongs in a summary share one column."""
    family = families.of(component)
    return family.title if family.in_summary and len(family.members) > 1 else component


def _entry(inside: Fingerprint, name: str) -> Entry:
    copies = [copy for copy in inside.active() if _column(copy.name) == name]
    if not copies:
        return _absent(inside)
    texts = (described(copy).removeprefix(f"{name} ") for copy in copies)
    linkages = (copy.linkage for copy in copies)
    text = ", ".join(dict.fromkeys(texts)).replace("(version unknown)", "version unknown")
    return Entry(text, ", ".join(dict.fromkeys(linkages)))


def _gpu_code(inside: Fingerprint) -> Entry:
    if not inside.cuda:
        return _absent(inside)
    return Entry(gpu_code(inside.cuda), "")


def _absent(inside: Fingerprint) -> Entry:
    # Neither a packed file nor ldd's output shows what is linked statically.
    return Entry("unknown" if inside.opaque or inside.kind == "ldd" else "none", "")


def _against(entry: Entry, first: Entry) -> Entry:
    relinked = entry.linkage != first.linkage and all((entry.linkage, first.linkage))
    changed = entry.text != first.text and "unknown" not in entry.text + first.text
    return Entry(entry.text, entry.linkage, changed, relinked)
