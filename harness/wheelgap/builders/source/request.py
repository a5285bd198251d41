"""A cell's values in the form that a source build takes."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field

from wheelgap.builders import pins
from wheelgap.index import pythons
from wheelgap.matrix import Cell, tuning
from wheelgap.matrix.axes import Implementation, Linking
from wheelgap.system import machine

DEFAULT_VERSIONS = {"gcc": "12", "clang": "19"}
# Older ones leave no record of their flags that says which flag won.
_OLDEST_VERSIONS = {"gcc": 11, "clang": 10}


@dataclass(frozen=True)
class Request:
    """`libraries` is keyed by axis, `host` holds conda specs and `config_settings` "name=value".

    `compiler_version` may be the start of a version, such as "13". `processor` is this machine's,
    where a flag such as -march=native makes the wheel depend on it.
    """

    project: str
    version: str
    python: str
    compiler: str
    compiler_version: str
    cflags: tuple[str, ...]
    config_settings: tuple[str, ...]
    host: tuple[str, ...]
    build_requires: tuple[str, ...]
    libraries: Mapping[str, Linking]
    processor: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    rustflags: tuple[str, ...] = ()
    lto: bool = False

    @property
    def library_specs(self) -> list[str]:
        return [*(spec for each in self.libraries.values() for spec in each.specs), *self.host]

    @property
    def specs(self) -> list[str]:
        """All that the build is compiled against."""
        # Before 3.9, Python.h includes crypt.h, which conda-forge's system headers leave out.
        crypt = ["libxcrypt *"] if pythons.version(self.python) < (3, 9) else []
        return [pythons.conda_spec(self.python), *crypt, *self.library_specs]


def of(cell: Cell) -> Request:
    """What a cell asks of a build, with defaults. Raises `BadInput` for too old a compiler."""
    compiler = cell.compiler or Implementation("gcc")
    version = compiler.version or DEFAULT_VERSIONS[compiler.flavour]
    if int(version.split(".")[0]) < (oldest := _OLDEST_VERSIONS[compiler.flavour]):
        raise cell.refused(
            "compiler",
            f"{compiler} is too old to record the flags that it used. "
            f"Choose {compiler.flavour}-{oldest} or later.",
        )
    given = [(cell.definition.axis[key], value) for key, value in cell.values.items()]
    return Request(
        cell.project,
        cell.version,
        cell.python or _default_python(),
        compiler.flavour,
        version,
        tuple(shlex.split(cell.cflags or "")),
        cell.config_settings,
        tuple(map(recipe_spec, cell.host)),
        cell.build_requires,
        {axis.key: axis.library(value) for axis, value in given if axis.library},
        _processor() if "=native" in f"{cell.cflags} {cell.rustflags} {cell.env}" else None,
        tuning.variables(cell.env),
        tuple(shlex.split(cell.rustflags or "")),
        cell.lto,
    )


def recipe_spec(typed: str) -> str:
    """A spec as `conda install` takes it, in a recipe's form: "demo=2.13" is "demo 2.13.*".

    It always has a version. conda-build would pin a bare name that is also a variant's key.
    """
    name = re.split(r"[ <>=!~]", typed)[0]
    rest = re.sub(r"(?<=[<>=,|]) +| +(?=[,|])", "", typed.removeprefix(name).strip())
    if start := re.fullmatch(r"=?([\w.]*?\w)(?:\.?\*)?(?:[= ]([\w*.]+))?", rest):
        rest = f"{start[1]}.* {start[2] or ''}".strip()
    return f"{name} {re.sub(r'^=(?=[*])|(?<=[*])=', ' ', rest).strip() or '*'}"


def _processor() -> str:
    found = machine.describe()
    return f"{found.cpu} {found.cpu_id} {' '.join(found.features)}"


def _default_python() -> str:
    """The one that runs wheelgap, as for a published wheel, unless a wheel is being built again."""
    for pin in pins.of("wheel.host"):
        name, version, build = pin.split()
        if name == "python":
            return pythons.release(version) + "t" * bool(re.search(r"_cp\d+t$", build))
    return pythons.OWN_PYTHON
