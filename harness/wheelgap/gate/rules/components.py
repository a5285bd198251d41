"""Rules about libraries that get in each other's way in one process."""

import posixpath
import re
from collections.abc import Iterator

from wheelgap.gate import scope
from wheelgap.gate.rule import Answer, Defect, Subject, listed
from wheelgap.introspect.model import SymbolGroup

_HIDE = "Link with -Wl,--exclude-libs,ALL, or with a version script that lists your own API."
# The second group is the hash that a repair tool adds to a library that it bundles.
_CPP_RUNTIME = re.compile(r"lib(stdc\+\+|c\+\+|c\+\+abi)(-[0-9a-f]{8})*\.so")


def symbol_leak(subject: Subject) -> Iterator[Answer]:
    """`symbol-leak`: a file exports the symbols of a library that is linked into it."""
    known = [c for c in subject.fingerprint.active() if c.linkage == "static" and c.exported]
    unknown = _unknown_libraries(subject)
    for file in dict.fromkeys([*(copy.file for copy in known), *unknown]):
        copies = [copy for copy in known if copy.file == file]
        named = {name for copy in copies for name in copy.exported}
        groups = [group for group in unknown.get(file, ()) if group.example not in named]
        counts = [f"{len(copy.exported)} of {copy.name}" for copy in copies]
        example = copies[0].exported[0] if copies else groups[0].example
        yield Defect(
            "warning",
            f"{file} exports symbols of libraries linked into it: "
            f"{listed([*counts, *map(_counted, groups)], 8)}, such as {example}. They can capture "
            "calls meant for another copy in the process, which then runs the wrong version or "
            "crashes.",
            _HIDE,
            (file,),
        )
    yield from scope.unread(subject, "symbols")


def cpp_runtime(subject: Subject) -> Iterator[Answer]:
    """A copy of the C++ run time that meets the system's, which other packages load."""
    leaking, renamed, same_name = [], [], []
    # Programs have a process of their own, and share it with no other package.
    in_python = scope.in_python(subject)
    for binary in scope.analysed(subject):
        if not binary.offers_cpp_runtime or binary.file not in in_python:
            continue
        if not (own := _CPP_RUNTIME.match(binary.soname or posixpath.basename(binary.file))):
            leaking.append(binary.file)
        elif own[1] == "stdc++" and not own[2]:
            same_name.append(binary.file)
        # Only manylinux promises a C++ run time. On musl, and for libc++, a wheel must bring it.
        elif own[1] == "stdc++" and binary.libc != "musl":
            renamed.append(binary.file)
    if leaking:
        yield Defect(
            "warning",
            f"The C++ run time is linked into {listed(leaking, 3)}, and its symbols are exported. "
            "Where another package loads the system's libstdc++, the two copies share state, and "
            "streams, locales or exceptions can crash, depending on the order of imports.",
            f"Leave out -static-libstdc++, or hide the copy. {_HIDE}",
            tuple(leaking),
        )
    harms = {
        "If it loads first, a package that needs a newer one fails to import": same_name,
        "Beside the system's, the two copies share state, and streams can crash": renamed,
    }
    for harm, files in harms.items():
        if files:
            yield Defect(
                "warning",
                f"The C++ run time libstdc++ is bundled as {listed(files, 3)}. {harm}.",
                "Use the system's libstdc++, by building in the image of the tag.",
                tuple(files),
            )
    yield from scope.unread(subject, "symbols")


def _unknown_libraries(subject: Subject) -> dict[str, list[SymbolGroup]]:
    """By module, its large groups of symbols that are named after neither it nor its project.

    Only a module that no other file links to is judged, since that needs no export but its init.
    """
    wheel, found = subject.fingerprint.wheel, {}
    for binary in scope.analysed(subject):
        module = posixpath.basename(binary.file).partition(".")[0]
        own = tuple(filter(None, map(_word, [module, wheel.name if wheel else ""])))
        groups = [group for group in binary.exports if not _word(group.prefix).startswith(own)]
        if groups and not binary.loaded_by:
            found[binary.file] = groups
    return found


def _word(name: str) -> str:
    return re.sub(r"[^a-z\d]", "", name.lower())


def _counted(group: SymbolGroup) -> str:
    guess = f" (probably {group.library})" if group.library else ""
    return f"{group.count} named {group.prefix}*{guess}"
