"""What is inside a target, as plain records that need no file to be reopened."""

import posixpath
import re
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any, Literal, TypeVar, cast

from wheelgap.system.text import one_line

Record = TypeVar("Record")

Kind = Literal["wheel", "library", "tree", "ldd"]
Linkage = Literal["static", "bundled", "external"]
Resolution = Literal["bundled", "system", "external", "unreachable"]
Trait = bool | str | None
Use = Literal["main", "used", "unused"]
# The parts of an `ElfFile` that take time, and are read only on request.
Part = Literal["symbols", "layout", "debug", "functions", "start-up", "build"]

# What the gate's rules judge, and what `diff` and `explain` compare.
GATE_PARTS: tuple[Part, ...] = ("layout", "symbols", "debug", "functions", "start-up")
BUILD_PARTS: tuple[Part, ...] = ("functions", "build")

# A patched wheel runs its original code for the patches that this variable names, or for `all`.
PATCHES_SWITCH = "WHEELGAP_PATCHES_OFF"

_LINUX_MODULE = re.compile(
    r"([^/]+\.data/(pure|plat)lib/)?(\w+/)*"
    r"(\w+\.(abi3t?|[\w-]+-linux-\w+|cpython-\d+[a-z]*)|_\w+)\.so"
)


@dataclass(frozen=True)
class Component:
    """One copy of a known library. A version or a trait of `None` is unknown.

    `file` is the ELF file that holds the copy, or the soname of an external one. `exported` names
    the symbols of a static copy that its file exports, where they can capture other files' calls.
    """

    name: str
    version: str | None
    linkage: Linkage
    file: str
    active: bool = True
    traits: dict[str, Trait] = field(default_factory=dict)
    evidence: tuple[str, ...] = ()
    exported: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        """The name, with the version if that is known."""
        return f"{self.name} {self.version}" if self.version else self.name


@dataclass(frozen=True)
class Dependency:
    """A NEEDED entry, and where a loader finds it on a machine with only what the tag promises.

    - `bundled`: at `file` in the target, by a search path or because a loader of this file has it.
    - `system`: the platform's policy promises it.
    - `unreachable`: the target holds it at `file`, but no search path leads there.
    - `external`: neither. `searched` lists the folders outside the target, relative to its root,
      that `$ORIGIN` paths lead to, such as another wheel's `nvidia/cublas/lib`.
    """

    name: str
    resolution: Resolution
    file: str | None = None
    searched: tuple[str, ...] = ()


@dataclass(frozen=True)
class Binary:
    """The headers of one ELF file: the part of an `ElfFile` that a fingerprint keeps.

    `loaded_by` lists the target's files whose NEEDED entries resolve to it.
    `symbol_versions` maps each needed library to the versions asked of it; `beyond_policy` holds
    those, and any symbols, that the wheel's platform tag does not promise. `exec_stack` is also
    true where a missing PT_GNU_STACK makes the loader ask for an executable stack.
    """

    file: str
    size: int
    architecture: str
    role: Literal["extension", "library", "program"] = "library"
    libc: Literal["glibc", "musl"] | None = None
    soname: str | None = None
    needed: tuple[Dependency, ...] = ()
    rpath: tuple[str, ...] = ()
    runpath: tuple[str, ...] = ()
    exec_stack: bool = False
    symbol_versions: dict[str, tuple[str, ...]] = field(default_factory=dict)
    beyond_policy: tuple[str, ...] = ()
    loaded_by: tuple[str, ...] = ()
    compilers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Wheel:
    """A wheel's own account of itself. `tags` are its file name's, `declared_tags` its WHEEL's."""

    filename: str
    name: str
    version: str
    tags: tuple[str, ...]
    declared_tags: tuple[str, ...] = ()
    requirements: tuple[str, ...] = ()
    requires_python: str | None = None
    modules: tuple[str, ...] = ()
    members: int = 0
    record_problems: tuple[str, ...] = ()


@dataclass(frozen=True)
class Installed:
    """The package of an installation. File names count from `folder`, such as site-packages.

    `version` is `None` where no metadata lies beside the code that was loaded. `name` is `None` for
    a process in which no one package could be singled out.
    """

    name: str | None
    version: str | None
    folder: str


@dataclass(frozen=True)
class Platform:
    """What the target claims, and the oldest policy that its symbol versions allow.

    `policy` is the oldest tag that is claimed, as in `manylinux_2_17`; `None` if no tag promises
    anything, as with `linux_x86_64`, `any` and targets that are not wheels.
    """

    policy: str | None = None
    architectures: tuple[str, ...] = ()
    oldest_possible: str | None = None


@dataclass(frozen=True)
class Generation:
    """How device code fares on one generation of device. `partly`: only some of it fits."""

    sm: int
    name: str
    support: Literal["runs", "compiles", "partly", "cannot"]


@dataclass(frozen=True)
class DeviceCodeFile:
    """The device code in one file. `specific` lists the targets that fit only one device."""

    file: str
    sass: tuple[int, ...]
    ptx: tuple[int, ...]
    specific: tuple[str, ...] = ()


@dataclass(frozen=True)
class DeviceCode:
    """A target's code for accelerators, as a plug-in's `DeviceCodeReader` found it.

    `sass` lists the architectures that have machine code, and `ptx` those that have code for the
    driver to compile. `toolkit` is the newest release that compiled any of it, as "11.7".
    """

    sass: tuple[int, ...]
    ptx: tuple[int, ...]
    generations: tuple[Generation, ...] = ()
    files: tuple[DeviceCodeFile, ...] = ()
    toolkit: str | None = None


@dataclass(frozen=True)
class Opaque:
    """A file whose content cannot be seen, so that what it holds is unknown."""

    file: str
    reason: str
    cause: Literal["packed", "damaged", "unsupported"] = "packed"


@dataclass(frozen=True)
class Loaded:
    """One line of ldd's listing. `path` is `None` for a library that was not found."""

    name: str
    path: str | None


@dataclass(frozen=True)
class Listing:
    """What the host's ldd says of one file, or why it says nothing."""

    file: str
    libraries: tuple[Loaded, ...] = ()
    problem: str | None = None


@dataclass(frozen=True)
class Audit:
    """What `auditwheel show` says on this host, or why it says nothing."""

    tag: str | None = None
    symbol_tag: str | None = None
    external: tuple[str, ...] = ()
    problem: str | None = None


@dataclass(frozen=True)
class Kernels:
    """`count` units of one file's device code that were compiled for the same `targets`.

    A target is (kind, architecture, variant). It and `toolkit` mean what their `reader` says.
    """

    reader: str
    targets: tuple[tuple[str, int, str], ...]
    count: int = 1
    toolkit: int = 0


@dataclass(frozen=True)
class SymbolGroup:
    """Exported symbols with one prefix. `library` is one of that name which the file mentions."""

    prefix: str
    count: int
    example: str
    library: str | None = None


@dataclass(frozen=True)
class ElfFile(Binary):
    """All that is known of one ELF file. `elf_files.read` makes it.

    The fields of a `Part` keep their defaults unless that part was asked for. `unread` maps each
    part that is damaged to the reason. `architecture` is empty if the file has no readable headers,
    or is of a kind that no loader takes. Only a whole target's `Analysis` fills in `needed`,
    `loaded_by`, `beyond_policy`, `use` and `cpu_checked`.
    """

    # Always read. `restricted_imports` are the symbols that it needs and some policy forbids.
    needed_names: tuple[str, ...] = ()
    restricted_imports: tuple[str, ...] = ()
    opaque: Opaque | None = None
    components: tuple[Component, ...] = ()
    kernels: tuple[Kernels, ...] = ()
    features: dict[str, bool] = field(default_factory=dict)
    features_of: str | None = None
    patches: tuple[str, ...] = ()
    unread: dict[Part, str] = field(default_factory=dict)

    # "symbols". `module` is `sound` if the file has the init function that its name calls for,
    # `misnamed` if it has another module's, and `no-init` if it makes a module but exports none.
    module: Literal["sound", "misnamed", "no-init"] | None = None
    undefined: tuple[str, ...] = ()  # required, unversioned, and exported by no file of the target
    static_tls: int = 0  # bytes of thread-local storage that it needs at a fixed place
    exports: tuple[SymbolGroup, ...] = ()
    offers_cpp_runtime: bool = False

    # "layout" and "debug".
    largest_page: int | None = None  # the largest page size that its segments fit; 0 if none
    keeps_alignment: bool = True  # whether they also fit the alignment that they state
    debug_size: int = 0

    # "functions", from a sample of them.
    unoptimised: float | None = None  # a share of the code
    avx_throughout: bool = False
    unchecked_avx: str | None = None  # an instruction, if no file linked with it asks the CPU

    # "start-up": what loading needs above x86-64-v2, by its ISA note and by its code.
    cpu_level: str | None = None
    cpu_instruction: str | None = None
    flushes_subnormals: bool = False

    # "build".
    code: str = ""  # a hash of the instructions and constants, or else of the whole file
    flags: tuple[str, ...] = ()  # the compiler's, if they are on record
    optimised: bool | None = None

    # `main` if importing a top-level package loads it, and `unused` if nothing is seen to.
    use: Use = "used"
    cpu_checked: bool = False  # Python code that names the file also asks about the CPU

    @property
    def binary(self) -> Binary:
        return Binary(**{each.name: getattr(self, each.name) for each in fields(Binary)})

    @property
    def readable(self) -> bool:
        """Whether it is a library or a program whose code can be read."""
        return bool(self.architecture) and not self.opaque

    @property
    def packed(self) -> bool:
        return bool(self.opaque and self.opaque.cause == "packed")

    @property
    def library(self) -> Component | None:
        """The known library that the whole file is."""
        return next((each for each in self.components if each.linkage == "bundled"), None)

    def active(self, *names: str) -> Component | None:
        """The copy in use of the first of these libraries that the file holds."""
        return next((c for c in self.components if c.active and c.name in names), None)


@dataclass(frozen=True)
class Analysis:
    """A target's ELF files, read more closely, and what its Python code does with them.

    `not_elf` maps each file that is named as a Linux module, but is no ELF file, to what it is.
    `opens_libraries` says that the Python code loads files itself, as with ctypes, and
    `changes_binding` that it makes their symbols global or lazy.
    """

    files: tuple[ElfFile, ...] = ()
    not_elf: dict[str, str] = field(default_factory=dict)
    opens_libraries: bool = False
    changes_binding: bool = False


@dataclass(frozen=True)
class Fingerprint:
    """What is inside one target.

    `features` holds the build features of the package `features_of`; one that is missing from it is
    unknown. `ldd` and `auditwheel` are `None` where they were not asked for or do not apply.
    """

    kind: Kind
    sha256: str
    size: int = 0
    unpacked_size: int = 0
    wheel: Wheel | None = None
    platform: Platform = field(default_factory=Platform)
    components: tuple[Component, ...] = ()
    binaries: tuple[Binary, ...] = ()
    cuda: DeviceCode | None = None
    opaque: tuple[Opaque, ...] = ()
    features: dict[str, bool] = field(default_factory=dict)
    compilers: tuple[str, ...] = ()
    ldd: tuple[Listing, ...] | None = None
    auditwheel: Audit | None = None
    features_of: str | None = None
    installed: Installed | None = None
    patches: tuple[str, ...] = ()  # wheelgap's own, which the package's main library calls

    @property
    def packed(self) -> tuple[str, ...]:
        """The files that load and run, but whose code cannot be read."""
        return tuple(each.file for each in self.opaque if each.cause == "packed")

    def active(self, *names: str) -> tuple[Component, ...]:
        """The copies in use of the named components, or of all."""
        return tuple(c for c in self.components if c.active and (not names or c.name in names))


@dataclass(frozen=True)
class Change:
    """One difference. `None` is unknown; the field `present` says that one side lacks the thing.

    `component` names a component or a package, or is `gpu-code`, `compilers`, `libraries` or
    `wheel`.
    """

    component: str
    field: str
    a: Trait | int
    b: Trait | int
    bears_on_speed: bool = False


def is_named_as_module(file: str) -> bool:
    """Whether a path in a wheel is that of an extension module for Linux, not just a library's."""
    return bool(_LINUX_MODULE.fullmatch(file))


def stem(file: str) -> str:
    """A file's name without `lib`, a repair tool's hash, and any version or suffix.

    >>> stem("shapely.libs/libgeos-8f1ab2c4.so.3.11.2"), stem("_imaging.abi3.so")
    ('geos', '_imaging')
    """
    name = posixpath.basename(file).partition(".")[0]
    return re.sub(r"(-([0-9a-f]{8}|r0|\d+))+$", "", name).removeprefix("lib") or name


def as_text(record: Record) -> Record:
    """The record with line breaks and controls spelled out, so that no name can forge a line."""
    value: Any = record
    if isinstance(value, str):
        value = value if value.isprintable() else one_line(value)
    elif isinstance(value, tuple):
        value = tuple(map(as_text, value))
    elif isinstance(value, dict):
        value = {as_text(key): as_text(each) for key, each in value.items()}
    elif is_dataclass(value) and not isinstance(value, type):
        value = replace(value, **{name: as_text(each) for name, each in vars(value).items()})
    return cast(Record, value)
