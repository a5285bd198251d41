"""Wheels set against each other, as blocks: the components of many, and the differences of two."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from wheelgap.introspect.model import Change, Component, Fingerprint, Trait
from wheelgap.introspect.signatures import families
from wheelgap.report.document import Block, Group, Paragraph, Span, Table, Text
from wheelgap.report.inside import device_code, size


@dataclass(frozen=True)
class _Entry:
    """What one wheel has in one column. What is not `known` is never said to differ."""

    text: str
    linkage: str = ""
    known: bool = True


def side_by_side(
    fingerprints: Mapping[str, Fingerprint], first: str | None, *, brief: bool = False
) -> list[Block]:
    """A row for each wheel, `first` on top, and then the components that all of them share.

    `brief` keeps only the families that belong in a summary, and does not say how they are linked.
    """
    order = sorted(fingerprints, key=lambda label: label != first)
    wheels = [fingerprints[label] for label in order]
    always, others = _columns(wheels)
    held = {
        name: [_entry(inside, name, members) for inside in wheels]
        for name, members in (always if brief else always | others).items()
    }
    if not brief and any(inside.cuda for inside in wheels):
        code = [(inside, *device_code(inside)) for inside in wheels]
        held[code[0][1]] = [_Entry(said[0]) if said else _absent(one) for one, _, said in code]
    shown = [name for name in held if name in always or len(set(held[name])) > 1]
    rows = [
        (Span(label, "name"), *(_cell(held[name][at], held[name][0], brief) for name in shown))
        for at, label in enumerate(order)
    ]
    shared = [
        f"{name} {entry.text}" + (f" ({entry.linkage})" if entry.linkage else "")
        for name, (entry, *_) in held.items()
        if name not in shown
    ]
    blocks: list[Block] = [Table(("wheel", *shown), rows)] if rows and (shown or not brief) else []
    return blocks + [Paragraph(f"In every wheel: {'; '.join(shared)}.", kind="key")] * bool(shared)


def differences(a: str, b: str, changes: Sequence[Change], *, same_bytes: bool) -> Group:
    """What differs between the targets labelled `a` and `b`: first what may bear on speed."""
    if not changes:
        unseen = "no difference that wheelgap can see, though the bytes differ"
        return Group(f"{a} → {b}: {'identical' if same_bytes else unseen}")
    known = [change for change in changes if None not in (change.a, change.b)]
    telling = [change for change in known if change.bears_on_speed]
    blocks = []
    for heading, part in (
        ("May bear on speed:", telling),
        ("Other:", [change for change in known if not change.bears_on_speed]),
        ("Known on one side only:", [change for change in changes if change not in known]),
    ):
        rows = [(c.component, c.field, f"{_value(c.a)} → {_value(c.b)}") for c in part]
        table = Table(("component", "field", "A → B"), rows, headed=False)
        blocks += [Group(heading, [table])] if rows else []
    count = f"{len(known)} difference{'s' * (len(known) != 1)}"
    return Group(f"{a} → {b}: {count}, of which {len(telling) or 'none'} may bear on speed", blocks)


def _columns(wheels: Sequence[Fingerprint]) -> tuple[dict[str, set[str]], dict[str, set[str]]]:
    """The components under each heading: for the families that belong in a summary, and the rest.

    Several members of such a family share a column, under the family's title.
    """
    found = dict.fromkeys(copy.name for inside in wheels for copy in inside.active())
    always = {}
    for family in (each for each in families.known() if each.in_summary):
        members = found.keys() & family.members
        if members or any(inside.opaque for inside in wheels):
            always[min(members) if len(members) == 1 else family.title] = members
    taken = set().union(*always.values())
    return always, {name: {name} for name in found if name not in taken}


def _entry(inside: Fingerprint, heading: str, members: set[str]) -> _Entry:
    copies = [copy for copy in inside.active() if copy.name in members]
    if not copies:
        return _absent(inside)
    text = ", ".join(dict.fromkeys(_described(copy, heading) for copy in copies))
    linkage = ", ".join(dict.fromkeys(copy.linkage for copy in copies))
    return _Entry(text, linkage, known=all(copy.version for copy in copies))


def _described(copy: Component, heading: str) -> str:
    """As in `name 3.1.2 (SIMD)`, less the name if the column is headed by it."""
    traits = [
        kind.title if held else f"no {kind.title}"
        for kind in families.of(copy.name).traits
        if kind.in_summary and kind.title and isinstance(held := copy.traits.get(kind.name), bool)
    ]
    if copy.name == heading:
        text = copy.version or "present"
    else:
        text = f"{copy.name} {copy.version or '(version unknown)'}"
    return f"{text} ({', '.join(traits)})" if traits else text


def _absent(inside: Fingerprint) -> _Entry:
    # Neither a packed file nor ldd's output shows what is linked statically.
    unseen = inside.opaque or inside.kind == "ldd"
    return _Entry("unknown", known=False) if unseen else _Entry("none")


def _cell(entry: _Entry, first: _Entry, brief: bool) -> Text:
    changed = entry.text != first.text and entry.known and first.known
    relinked = entry.linkage != first.linkage and first.linkage
    text = Span(entry.text, "differs") if changed else entry.text
    return text if brief else (text, Span(entry.linkage, "differs" if relinked else "quiet"))


def _value(value: Trait | int) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return size(value)
    return "unknown" if value is None else value
