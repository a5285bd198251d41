"""Whether a wheel's bytes show that each axis of its cell took effect, and hold no secret."""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.tags import compatible_tags, cpython_tags, parse_tag

from wheelgap.builders.source import request, rust
from wheelgap.builders.source.request import Request
from wheelgap.index import pythons
from wheelgap.introspect.binaries import compiler_switches, elf
from wheelgap.introspect.model import Component, Fingerprint
from wheelgap.matrix import Cell
from wheelgap.matrix.axes import Linking
from wheelgap.system import process, secrets
from wheelgap.system.text import some

NO_CODE = (
    "it holds no compiled code. The project is pure Python, or its extensions failed, or it "
    "compiles them only with a variable under `env`, as many do with mypyc"
)
_MODULE_FOR_PYTHON = re.compile(r".*\.cpython-(\d+\w*)-[\w-]+\.so")
_SAMPLES = re.compile(r"/(test|example)[^/]*/", re.I)
# A link-time optimisation and a Fortran file record these, but not C's own switches.
_OF_EVERY_LANGUAGE = ("-O", "-m")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY")
# A short value, a word, a number or a C type, as in -DSORT_KEY=natural, may be there by chance.
_ORDINARY = re.compile(r".{,7}|[a-z]{,12}|\d+|0x[\da-fA-F]{,8}|[a-z_]{,12}\d{,3}_t")


def build_faults(cell: Cell, files: Mapping[str, Path], probes: Sequence[Path]) -> Iterator[str]:
    """`compile_faults` for a cell's own compiler and flags. To have no ELF file is a fault too."""
    if not files:
        yield NO_CODE
        return
    asked, is_chosen = request.of(cell), bool(cell.compiler or cell.cflags)
    compiler = asked.compiler, asked.compiler_version
    yield from compile_faults(
        files, *compiler, asked.cflags, probes, machines_compiler(), every_file=is_chosen
    )
    yield from tuning_faults(files, lto=cell.lto, pgo=bool(cell.pgo), rustflags=asked.rustflags)


def tuning_faults(
    files: Mapping[str, Path],
    *,
    lto: bool = False,
    pgo: bool = False,
    rustflags: Sequence[str] = (),
) -> Iterator[str]:
    """What shows that `lto`, `pgo` or `rustflags` did not reach the wheel's own ELF files.

    A profile need not reach them all, since a training run may leave some modules unloaded.
    """
    of_rust = {name: found for name, path in files.items() if (found := rust.options(path))}
    of_c = {name: compiler_switches.compilations(path) for name, path in files.items()}
    if rustflags and not of_rust:
        yield "`rustflags` had no effect: none of its files was compiled by the cell's Rust"
    unlinked = [name for name, options in of_rust.items() if options.get("lto") != "fat"]
    unlinked += [
        name
        for name, found in of_c.items()
        if found and name not in of_rust and not _SAMPLES.search(f"/{name}")
        if not any(map(_is_link_time, found))
    ]
    if lto and unlinked:
        yield f"`lto` had no effect in {some(unlinked)}"
    used = [each.switches.get("-fprofile-use", "") for found in of_c.values() for each in found]
    is_guided = any("profile-use" in options for options in of_rust.values())
    if pgo and not is_guided and not any(word.startswith("-fprofile-use") for word in used):
        yield "`pgo` had no effect: none of its files was compiled with the profile"


def _is_link_time(found: compiler_switches.Compilation) -> bool:
    is_bitcode = found.compiler == "clang" and found.switches.get("-flto", "").startswith("-flto")
    return is_bitcode or found.language == "GIMPLE"


def compile_faults(
    files: Mapping[str, Path],
    compiler: str,
    version: str,
    cflags: Sequence[str],
    probes: Sequence[Path],
    machines: str | None = None,
    *,
    every_file: bool = False,
) -> Iterator[str]:
    """What shows that the wheel's own ELF files, by name, had another compiler or other flags.

    `probes` were compiled with `cflags` alone. They show which flags the compiler records, and in
    which spelling. The others, such as -D, arrive by the same wrapper as the record itself.
    `machines` is the result of `machines_compiler`. An extension module must hold a record, and
    with `every_file` so must any library or program outside the project's tests and examples.
    """
    wanted = _as_recorded(cflags, probes)
    recorded = {name: compiler_switches.compilations(path) for name, path in files.items()}
    of_rust = {name for name, path in files.items() if rust.options(path)}
    if not any(recorded.values()) and (every_file or not of_rust):
        yield "none of its files was compiled by the cell's compiler"
        return
    files_by_fault = defaultdict(list)
    for name, path in files.items():
        faults = {
            fault
            for each in recorded[name]
            for fault in _differences(each, compiler, version, wanted)
        }
        is_code = _is_module(path) or (every_file and not _SAMPLES.search(f"/{name}"))
        if machines and any(machines in each for each in _other_signers(path, probes)):
            faults.add(f"this machine's own GCC {machines} compiled code")
        elif is_code and not recorded[name] and name not in of_rust:
            faults.add("the cell's compiler and flags left no record")
        for fault in faults:
            files_by_fault[fault].append(name)
    yield from (f"{fault} in {some(names)}" for fault, names in sorted(files_by_fault.items()))


def prebuilt_code(files: Mapping[str, Path], probes: Sequence[Path]) -> Iterator[str]:
    """Which compiled files also hold another compiler's code, as from a static library.

    That is no fault, since such a library may be the only form in which a dependency comes.
    """
    files_by_signer = defaultdict(list)
    for name, path in files.items():
        for signer in _other_signers(path, probes) if compiler_switches.compilations(path) else ():
            files_by_signer[signer].append(name)
    for signer, names in sorted(files_by_signer.items()):
        yield f"The cell's compiler and flags did not reach the code by {signer} in {some(names)}."


def python_faults(python: str, inside: Fingerprint) -> Iterator[str]:
    """What shows that the wheel is for another Python than this one, such as "3.11" or "3.14t"."""
    assert inside.wheel
    version, abi = pythons.version(python), pythons.abi_tag(python)
    usable = [
        *cpython_tags(version, [abi], ["any"]),
        *compatible_tags(version, pythons.interpreter_tag(python), ["any"]),
    ]
    fitting = {(tag.interpreter, tag.abi) for tag in usable}
    tags = {(tag.interpreter, tag.abi) for text in inside.wheel.tags for tag in parse_tag(text)}
    if not tags & fitting:
        yield f"it is tagged {some(sorted(map('-'.join, tags)))}, which is not Python {python}"
    if not _admits(required := inside.wheel.requires_python, pythons.release(python)):
        yield f"it requires Python {required}, so {python} will not install it"
    modules = filter(None, (_MODULE_FOR_PYTHON.fullmatch(each.file) for each in inside.binaries))
    if others := [module[0] for module in modules if f"cp{module[1]}" != abi]:
        yield f"Python {python} does not import {some(others)}"


def library_faults(
    axis: str, library: Linking, own: Sequence[str], inside: Fingerprint
) -> Iterator[str]:
    """What shows that the wheel's `own` files do not run this library, or also run another."""
    loaded = _loaded_by(own, inside)
    copies = inside.active(library.component, *library.rivals)
    # What another bundled library has built in is that library's affair.
    copies = tuple(c for c in copies if c.linkage != "static" or c.file in own)
    chosen = [copy for copy in copies if copy.file in loaded and _is_chosen(copy, library)]
    for copy in copies:
        if copy not in chosen and (copy.file in loaded or copy.linkage == "external"):
            yield f"`{axis}` is overridden: it runs {_described(copy)}"
    if not chosen:
        yield (
            f"`{axis}` had no effect: nothing in it loads the cell's {library.component}. "
            "The project may need `config_settings` to use it"
        )


def _as_recorded(cflags: Sequence[str], probes: Sequence[Path]) -> dict[str, str]:
    """The cell's switches that every language records alike."""
    asked = compiler_switches.effective(cflags)
    seen = [each.switches for probe in probes for each in compiler_switches.compilations(probe)]
    assert seen, "the probes hold no record of their switches"
    return {
        setting: word
        for setting, word in seen[0].items()
        if setting in asked and all(other.get(setting) == word for other in seen)
    }


def _differences(
    found: compiler_switches.Compilation, compiler: str, version: str, wanted: Mapping[str, str]
) -> Iterator[str]:
    language = found.language or "C"
    is_ours = found.compiler == compiler and _is_within(found.version, version)
    # Clang has no Fortran compiler, so GCC's stands beside it.
    if not is_ours and not (language.startswith("Fortran") and compiler != "gcc"):
        yield f"`compiler` is {compiler} {version}, but {found.compiler} {found.version} was used"
    for setting, word in wanted.items():
        if (used := found.switches.get(setting)) and used != word:
            yield f"{word} is overridden by {used}"
        elif not used and (language.startswith("C") or setting.startswith(_OF_EVERY_LANGUAGE)):
            yield f"{word} is missing"


def _is_within(version: str | None, prefix: str | None) -> bool:
    """Whether a version starts with a prefix such as "3.1". True if either is unknown."""
    return not version or not prefix or f"{version}.".startswith(f"{prefix}.")


def _admits(required: str | None, python: str) -> bool:
    return any(SpecifierSet(required or "").contains(f"{python}.{patch}") for patch in (0, 99))


def _is_module(path: Path) -> bool:
    with elf.open_elf(path) as opened:
        symbols = opened.dynamic_symbols
        return bool((symbols.starting_with("PyInit_") & symbols.defined).any())


def _other_signers(path: Path, probes: Sequence[Path]) -> set[str]:
    """The compilers in a file's .comment, less those whose start-up code is in every library."""
    ours = ("Linker:", "rustc ") if rust.options(path) else ("Linker:",)
    others = _signers(path).difference(*map(_signers, probes))
    return {signer for signer in others if not signer.startswith(ours)}


def _signers(path: Path) -> set[str]:
    with elf.open_elf(path) as opened:
        comment = opened.contents(section) if (section := opened.section(".comment")) else b""
    return set(filter(None, comment.decode(errors="replace").split("\0")))


def machines_compiler() -> str | None:
    """This machine's own GCC as it signs its files: "(Debian 12.2.0-14) 12.2.0"."""
    if not (gcc := shutil.which("gcc", path="/usr/bin")):
        return None
    said = process.run([gcc, "--version"], what="gcc", check=False).stdout
    found = re.match(r"\S+ (\(.*)", said)
    return found[1].replace("(GCC)", "(GNU)") if found else None


def _loaded_by(own: Sequence[str], inside: Fingerprint) -> set[str]:
    needs = {binary.file: binary.needed for binary in inside.binaries}
    files = list(own)
    for file in files:
        bundled = (need.file for need in needs.get(file, ()) if need.resolution == "bundled")
        files.extend(other for other in bundled if other and other not in files)
    return set(files)


def _is_chosen(copy: Component, library: Linking) -> bool:
    """Whether a copy in the wheel is the library, in the version, that the cell chose.

    A copy that is built in could be the project's own, so only its version can vouch for it.
    """
    if copy.linkage == "static" and not (copy.version and library.version):
        return False
    return copy.name == library.component and _is_within(copy.version, library.version)


def _described(copy: Component) -> str:
    name = " ".join(filter(None, [copy.name, copy.version]))
    return {"external": f"the system's {copy.file}"}.get(copy.linkage, f"{name} in {copy.file}")


def leaked_secrets(tree: Path, asked: Request) -> Iterator[str]:
    """For each setting whose secret is in an unpacked wheel, the files that hold it.

    conda-build passes on none of the user's variables but a few, of which the proxies may hold a
    password. The cell's flags, settings and variables and Cargo's settings are the other ways in.
    """
    given = {
        "`cflags`": asked.cflags,
        "`config_settings`": asked.config_settings,
        "`rustflags`": asked.rustflags,
        **{name: (os.environ.get(name, ""),) for name in _PROXIES},
    }
    hidden = {
        origin: [value for text in texts for value in _secrets_in(text)]
        for origin, texts in given.items()
    }
    for name, text in {**rust.registry_settings(), **asked.env}.items():
        is_whole = secrets.is_secret(name, text, variable=True) and not _ORDINARY.fullmatch(text)
        hidden[name] = [text] if is_whole else _secrets_in(text)
    files = sorted(filter(Path.is_file, tree.rglob("*")))
    for origin, texts in hidden.items():
        values = [text.encode() for text in texts]
        holding = [file for file in files if any(value in file.read_bytes() for value in values)]
        if holding:
            names = some([file.relative_to(tree).as_posix() for file in holding])
            yield f"the build wrote the secret in {origin} into {names}. Build without that secret"


def _secrets_in(text: str) -> list[str]:
    """The parts of a text that would be masked in a log."""
    around = secrets.redact_evident(text).split(secrets.MASK)
    found = re.fullmatch("(.*)".join(map(re.escape, around)), text)
    return [value for value in (found.groups() if found else ()) if not _ORDINARY.fullmatch(value)]
