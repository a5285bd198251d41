"""Any distribution: its published wheel, a wheel of the user's, or a build of its source."""

import contextlib
import keyword
import re

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import InvalidVersion, Version

from wheelgap import registry
from wheelgap.index import pythons
from wheelgap.matrix.axes import (
    Axis,
    ListAxis,
    PathAxis,
    SettingsAxis,
    one_of,
)
from wheelgap.matrix.cell import RESERVED
from wheelgap.matrix.compiler_flags import AXIS as CFLAGS
from wheelgap.matrix.projects import Distribution, Route

VERSION = r"\d+(\.\d+)*((a|b|rc)\d+)?(\.post\d+)?(\.dev\d+)?"
_CONDA_SPEC = r"[a-z0-9_][a-z0-9_.-]*( ?[<>=!~ ][a-z0-9_.*,|<>=!~ ]+)?"


def describe(name: str) -> Distribution:
    """The project of a distribution, by its canonical name. A project's module may refine it."""
    libraries = [axis for axis in registry.collect("axes", Axis) if axis.library]
    libraries.sort(key=lambda axis: axis.key)
    choices = (_PYTHON, *libraries, _COMPILER, CFLAGS, _HOST, _CONFIG_SETTINGS, _BUILD_REQUIRES)
    key = name.replace("-", "_")
    taken = {*RESERVED, *(axis.key for axis in (*choices, _PATH))}
    is_usable = key.isidentifier() and not keyword.iskeyword(key) and key not in taken
    version = Axis(
        key if is_usable else "version",
        f"A release of {name}.",
        lambda text: _release(name, text),
        pattern=VERSION,
        id_part=str,
        example="1.0.0",
        kind=str,
        blank="",
        written=name if is_usable else "",
    )
    checkout = PathAxis(
        f"{version.key}_source" if is_usable else "project_source",
        f"Your checkout or archive of {name}, in place of its sdist.",
        written=f"{name}_source" if is_usable else "",
        prefix="from-",
    )
    routes = (
        Route(
            "pip",
            "takes the published wheel as it is",
            (version.key, "python"),
            (version.key,),
            "wheelgap.builders.pip:BUILDER",
            published=True,
        ),
        Route(
            "source",
            f"compiles {name} itself",
            tuple(axis.key for axis in (version, *choices, checkout)),
            (version.key,),
            "wheelgap.builders.source:BUILDER",
        ),
        Route(
            "local",
            "takes your wheel as it is",
            (version.key, "path"),
            ("path",),
            "wheelgap.builders.local:BUILDER",
            in_place=True,
        ),
    )
    return Distribution(name, (version, *choices, checkout, _PATH), routes, source_key=checkout.key)


def _release(name: str, text: str) -> str:
    try:
        version = Version(text)
    except InvalidVersion:
        version = None
    if version is None or version.local:
        raise ValueError(
            f"'{text}' is not a version of {name}. Name one release, as "
            f"`pip index versions {name}` lists them."
        )
    return str(version)


def _python(text: str) -> str:
    if pythons.is_name(text):
        return text
    advice = "Write 3.MINOR, from 3.7 on, such as 3.11. From 3.13 on, a `t` after it "
    advice += "means the free-threaded build."
    found = re.fullmatch(r"(?:py|cp|python)?3\.?(\d\d?)(?:\.\d+)?(t?)", text)
    if found and pythons.is_name(meant := f"3.{found[1]}{found[2]}"):
        advice = f"Did you mean '{meant}'?"
    raise ValueError(f"'{text}' is not a Python release that can be chosen. {advice}")


def _conda_spec(text: str) -> str:
    if not re.fullmatch(_CONDA_SPEC, text):
        raise ValueError(
            f"'{text}' is not a conda-forge package. Write its name, as in `host: [zlib, "
            "freetype=2.13]`."
        )
    return text


def _build_requirement(text: str) -> str:
    with contextlib.suppress(InvalidRequirement):
        if not (requirement := Requirement(text)).url:
            return str(requirement)
    raise ValueError(
        f"'{text}' is not a package of the index. Write it as pip takes it, in quotes: "
        '`build_requires: ["setuptools>=61,<70"]`.'
    )


_PYTHON = Axis(
    "python",
    "The Python that the wheel is for, such as 3.11, or 3.14t for a free-threaded one.",
    _python,
    pattern=r"3\.\d+t?",
    id_part="py{}".format,
    example="3.11",
    conda=lambda name: ("python", pythons.release(name)),
    unset="any",
)
_COMPILER = one_of(
    "compiler",
    "gcc or clang, from conda-forge. -VERSION may follow.",
    {"gcc": "gcc_linux-64", "clang": "clang_linux-64"},
)
_HOST = ListAxis(
    "host",
    "Further conda-forge packages to build against. This list does not multiply.",
    _conda_spec,
    pattern=_CONDA_SPEC,
    prefix="with-",
)
_CONFIG_SETTINGS = SettingsAxis(
    "config_settings", "Settings for the build backend. A list of mappings multiplies."
)
_BUILD_REQUIRES = ListAxis(
    "build_requires",
    "Further build requirements, such as setuptools<70. This list does not multiply.",
    _build_requirement,
    prefix="using-",
)
_PATH = PathAxis("path", "Your wheel, from this file's folder.", example="dist/my.whl", prefix="")
