"""What is inside a target, for the terminal."""

import posixpath
from collections.abc import Iterator, Sequence

from wheelgap.introspect.device_code import DeviceCodeReader, readers
from wheelgap.introspect.model import Component, Dependency, Fingerprint
from wheelgap.introspect.signatures import families, feature_sets
from wheelgap.report.terminal import columns

_LABEL_WIDTH = 12
_MOST_NAMED = 3


def terminal(label: str, found: Fingerprint, *, evidence: bool = False) -> str:
    """What `inspect` prints of one target. `evidence` adds how each component was recognised."""
    lines = [_title(label, found)]
    lines += [f"  opaque: {o.file}: {o.reason}; what it holds is unknown" for o in found.opaque]
    lines += _components(found, evidence)
    for title, notes in (
        (owner.title if (owner := feature_sets.of(found)) else "features", _features(found)),
        ("patches", [", ".join(found.patches)]),
        device_code(found),
        ("compilers", [", ".join(found.compilers)] if found.compilers else ()),
        ("platform", _platform(found)),
        ("needs", _needs(found)),
        ("RECORD", [few(found.wheel.record_problems, "; ")] if found.wheel else ()),
        ("ldd", _ldd(found)),
        ("auditwheel", _auditwheel(found)),
    ):
        for index, note in enumerate(filter(None, notes)):
            lines.append(f"  {'' if index else title:{_LABEL_WIDTH}}{note}")
    return "\n".join(lines)


def size(count: int) -> str:
    return f"{count / 1e6:,.1f} MB" if count >= 1e6 else f"{count / 1e3:.1f} kB"


def few(names: Sequence[str], separator: str = ", ") -> str:
    rest = len(names) - _MOST_NAMED
    return separator.join(names[:_MOST_NAMED]) + (f" and {rest} more" if rest > 0 else "")


def _title(label: str, found: Fingerprint) -> str:
    count = len(found.binaries)
    files = f"{count} ELF file{'' if count == 1 else 's'}"
    if found.wheel:
        sizes = f"{size(found.size)}, {size(found.unpacked_size)} unpacked"
        return f"{label}: {found.wheel.name} {found.wheel.version}, {files}, {sizes}"
    if package := found.installed:
        name = " ".join(filter(None, [package.name, package.version]))
        return f"{label}: {name} in {package.folder}, {files}, {size(found.unpacked_size)}"
    if found.kind == "ldd":
        return f"{label}: ldd's output, which shows nothing that is linked statically"
    return f"{label}: a {found.kind}, {files}, {size(found.unpacked_size)}"


def _components(found: Fingerprint, evidence: bool) -> Iterator[str]:
    if not found.binaries and not found.opaque and found.wheel:
        yield "  no compiled code for Linux"
    elif not found.binaries and not found.opaque and found.installed:
        yield "  it loads no compiled code of its own"
    elif not found.components and not found.opaque:
        yield "  none of the libraries that wheelgap knows"
    rows = [(c.name, c.version or "?", c.linkage, c.file, _remarks(c)) for c in found.components]
    for component, line in zip(found.components, columns(rows), strict=True):
        yield line
        family = families.of(component.name)
        details = [
            f"{name} {value}"
            for name, value in component.traits.items()
            if isinstance(value, str)
            and family.trait(name).shown
            and (component.active or evidence)
        ]
        notes = ["; ".join(details[:2]), "; ".join(details[2:]), *component.evidence * evidence]
        yield from (f"      {note}" for note in notes if note)
    if any(component.version is None for component in found.components):
        yield "  (?: the bytes do not state the version)"
    # Only ldd shows that the copies are all loaded into one process.
    for family in families.known() if found.kind == "ldd" else ():
        if family.clash and len(copies := found.active(*family.members)) > 1:
            names = few([copy.file for copy in copies])
            yield f"  It loads {len(copies)} {family.title}s: {names}. {family.clash}"


def _remarks(component: Component) -> str:
    if not component.active:
        return "not in use: its calls are redirected"
    family, remarks = families.of(component.name), []
    for kind in family.traits:
        if (name := kind.title) and kind.name in component.traits:
            value = component.traits[kind.name]
            remarks.append(f"{name} unknown" if value is None else name if value else f"no {name}")
    if families.UNDECIDED in component.traits:
        remarks.insert(0, family.candidates)
    if component.exported:
        remarks.append(f"exports {len(component.exported)} of its symbols")
    return ", ".join(remarks)


def _features(found: Fingerprint) -> Iterator[str]:
    for wanted, word in ((True, "with"), (False, "without")):
        if names := [name for name, on in found.features.items() if on == wanted]:
            yield f"{word} {' '.join(names)}"


def device_code(found: Fingerprint) -> tuple[str, Sequence[str]]:
    """A heading, and the lines on a target's device code in a plug-in's words. None without any."""
    reader = next(iter(readers()), DeviceCodeReader(""))
    return reader.title, reader.describe(found.cuda) if found.cuda else ()


def _platform(found: Fingerprint) -> Iterator[str]:
    claims = []
    if found.wheel:
        tags = sorted({tag.rpartition("-")[2] for tag in found.wheel.tags})
        claims.append(f"tagged {', '.join(tags) or 'with nothing'}")
    if machines := sorted({binary.architecture for binary in found.binaries}):
        claims.append(f"built for {', '.join(machines)}")
    if found.platform.oldest_possible:
        claims.append(f"its symbol versions allow {found.platform.oldest_possible}")
    yield "; ".join(claims)
    if beyond := sorted({name for binary in found.binaries for name in binary.beyond_policy}):
        yield f"beyond {found.platform.policy}: {few(beyond)}"
    if stacks := [binary.file for binary in found.binaries if binary.exec_stack]:
        yield f"executable stack: {few(stacks)}"
    if found.wheel and found.wheel.requirements:
        always = [line for line in found.wheel.requirements if "extra ==" not in line]
        yield f"requires {'; '.join(always)}" if always else ""


def _needs(found: Fingerprint) -> Iterator[str]:
    """What the tag does not promise, and beside it what this host happens to have."""
    host = {one.name: one.path for listing in found.ldd or () for one in listing.libraries}
    users: dict[tuple[str, str], list[str]] = {}
    for binary in found.binaries:
        for need in binary.needed:
            if need.resolution in ("external", "unreachable"):
                users.setdefault((need.name, _whereabouts(need)), []).append(
                    posixpath.basename(binary.file)
                )
    for (name, where), files in users.items():
        here = f"; on this host: {host[name] or 'not found'}" if name in host else ""
        yield f"{name}, for {few(files)}: {where}{here}"
    if found.binaries and not users and all(o.cause == "packed" for o in found.opaque):
        yield "nothing but its own libraries and the platform's"


def _whereabouts(need: Dependency) -> str:
    if need.file:
        return f"no search path leads to {need.file}"
    sought = f", but sought in {few(need.searched)}" if need.searched else ""
    return f"neither bundled nor promised{sought}"


def _ldd(found: Fingerprint) -> Iterator[str]:
    listings = found.ldd or ()
    if libraries := {one for listing in listings for one in listing.libraries}:
        missing = sorted({one.name for one in libraries if not one.path})
        count = len({one.name for one in libraries})
        outcome = f"not found: {', '.join(missing)}" if missing else "all found"
        yield f"{count} libraries{'' if found.kind == 'ldd' else ' on this host'}, {outcome}"
    troubled: dict[str, list[str]] = {}
    for listing in listings:
        if listing.problem:
            troubled.setdefault(listing.problem, []).append(posixpath.basename(listing.file))
    for problem, files in troubled.items():
        yield f"{problem} ({few(files)})"


def _auditwheel(found: Fingerprint) -> Iterator[str]:
    if audit := found.auditwheel:
        external = f"; external: {', '.join(audit.external)}" if audit.external else ""
        yield audit.problem or f"consistent with {audit.tag}{external}"
