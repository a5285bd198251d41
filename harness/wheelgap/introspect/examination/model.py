"""What the closer reading of a target finds. Light to import."""

import re
from dataclasses import dataclass, field
from typing import Literal

Part = Literal["functions", "start-up", "symbols", "debug"]
Use = Literal["main", "used", "unused"]

_LINUX_MODULE = re.compile(
    r"([^/]+\.data/(pure|plat)lib/)?(\w+/)*"
    r"(\w+\.(abi3t?|[\w-]+-linux-\w+|cpython-\d+[a-z]*)|_\w+)\.so"
)


def is_named_as_module(file: str) -> bool:
    """Whether a path in a wheel is that of an extension module for Linux, not just a library's."""
    return bool(_LINUX_MODULE.fullmatch(file))


@dataclass(frozen=True)
class SymbolGroup:
    """Exported symbols with one prefix. `library` is one of that name which the file mentions."""

    prefix: str
    count: int
    example: str
    library: str | None = None


@dataclass(frozen=True)
class Examined:
    """What one ELF file's code, segments and symbols show.

    - `use`: `main` if importing a top-level package loads it, `unused` if nothing is seen to.
    - `module`: `sound` if it has the init function that its name calls for; `misnamed` if it has
      that of another module; `no-init` if it creates a module but exports no such function.
    - `unoptimised`: the share of its code that is; `None` if it has no function to sample.
    - `cpu_level`, `cpu_instruction`: what loading needs above x86-64-v2, by its ISA note and by its
      code. `cpu_checked` says that Python code which names the file also asks about the CPU.
    - `avx_throughout`: it was compiled for a CPU with AVX. `unchecked_avx` is an instruction of a
      file that has only some such code, where neither it nor a file linked with it asks the CPU.
    - `static_tls`: the bytes of thread-local storage that it needs at a fixed place.
    - `exports`: a module's large groups of exported symbols.
    - `largest_page`: the largest page size that its segments fit; `keeps_alignment` is whether
      they also fit the alignment that they state.
    - `undefined`: the unversioned symbols that it requires and no file of the target exports.
    - `unread`: each part that is damaged, with the reason. The part's fields keep their defaults.
    """

    file: str
    use: Use = "used"
    module: Literal["sound", "misnamed", "no-init"] | None = None
    unoptimised: float | None = None
    avx_throughout: bool = False
    cpu_level: str | None = None
    cpu_instruction: str | None = None
    cpu_checked: bool = False
    flushes_subnormals: bool = False
    largest_page: int | None = None
    keeps_alignment: bool = True
    debug_size: int = 0
    undefined: tuple[str, ...] = ()
    unchecked_avx: str | None = None
    static_tls: int = 0
    exports: tuple[SymbolGroup, ...] = ()
    offers_cpp_runtime: bool = False
    unread: dict[Part, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Examination:
    """A target's readable ELF files, and what its Python code does with them.

    `not_elf` maps each file that is named as a Linux module, but is no ELF file, to what it is.
    `opens_libraries` says that the Python code loads files itself, as with ctypes, and
    `changes_binding` that it makes their symbols global or lazy.
    """

    files: tuple[Examined, ...] = ()
    not_elf: dict[str, str] = field(default_factory=dict)
    opens_libraries: bool = False
    changes_binding: bool = False
