"""The definition of a distribution: a plug-in's, or else one that suits any project."""

import contextlib
import functools
import keyword
import re
from typing import Any

from packaging.version import InvalidVersion, Version

from wheelgap import registry
from wheelgap.index import pythons
from wheelgap.matrix.axes import Axis, ListAxis, PathAxis, one_of
from wheelgap.matrix.definitions import Distribution, Route, Starter
from wheelgap.matrix.options import CFLAGS, SettingsAxis
from wheelgap.matrix.tuning import ENV, LTO, PGO, RUSTFLAGS

NAME = r"[A-Za-z0-9]([A-Za-z0-9._-]{0,198}[A-Za-z0-9])?"
VERSION = r"\d+(\.\d+)*((a|b|rc)\d+)?(\.post\d+)?(\.dev\d+)?"
_CONDA_SPEC = r"[a-z0-9_][a-z0-9_.-]*( ?[<>=!~ ][a-z0-9_.*,|<>=!~ ]+)?"
# A cell's attributes and a build's other keys. A project of such a name has the key `version`.
RESERVED = frozenset(
    {"project", "route", "variant", "default", "default_on_gpu", "origins", "name", "exclude"}
    | {"id", "definition", "way", "runs_on", "values", "files", "value", "replaced", "check"}
    | {"refused", "from_plain"}
)
# In place of a version, for the newest release that has a wheel.
LATEST = "latest"
# Stands for the project where neither the user nor a plug-in has named one.
UNNAMED = "project"


def project(name: str | None = None) -> Distribution:
    """The definition of a distribution, however its name is spelled.

    No name gives the one that `is_default`, or else a nameless one with the usual keys.
    Raises `ValueError` for text that cannot be a distribution's name.
    """
    if name is None:
        return next((each for each in known() if each.is_default), None) or _named(UNNAMED)
    if not re.fullmatch(NAME, name):
        raise ValueError(
            f"'{name[:60]}' is not a distribution's name. Give the name that `pip install` takes, "
            "without a version."
        )
    return _named(_canonical(name))


def all_routes() -> tuple[Route, ...]:
    """The routes of every project that a plug-in defines, and those of any other."""
    return tuple(route for each in (*known(), _named(UNNAMED)) for route in each.routes)


def known() -> tuple[Distribution, ...]:
    """The distributions that the plug-ins define."""
    return registry.collect("distributions", Distribution)


@functools.cache
def _named(name: str) -> Distribution:
    return next((each for each in known() if each.name == name), None) or distribution(name)


def _canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def distribution(
    name: str, *, workloads: tuple[str, ...] = (), starter: Starter | None = None
) -> Distribution:
    """The definition that suits any distribution, with the routes pip, source and local.

    `workloads` are what a comparison times if it names none.
    """
    name = _canonical(name)
    libraries = [axis for axis in registry.collect("axes", Axis) if axis.library]
    libraries.sort(key=lambda axis: axis.key)
    compiling = (_COMPILER, CFLAGS, RUSTFLAGS, LTO)
    inputs = (_HOST, _CONFIG_SETTINGS, _BUILD_REQUIRES, ENV, PGO)
    choices = (_PYTHON, *libraries, *compiling, *inputs)
    key = name.replace("-", "_")
    taken = {*RESERVED, *(axis.key for axis in (*choices, _PATH))}
    is_usable = key.isidentifier() and not keyword.iskeyword(key) and key not in taken
    version = Axis(
        key if is_usable else "version",
        f"A release of {name}.",
        lambda text: text if text == LATEST else _release(name, text),
        pattern=f"{VERSION}|{LATEST}",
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
            "wheelgap.builders.prebuilt:PIP",
            published=True,
        ),
        Route(
            "source",
            f"compiles {name} itself",
            tuple(axis.key for axis in (version, *choices, checkout)),
            (version.key,),
            "wheelgap.builders.source.builder:BUILDER",
            _needs_a_release,
        ),
        Route(
            "local",
            "takes your wheel as it is",
            (version.key, "path"),
            ("path",),
            "wheelgap.builders.prebuilt:LOCAL",
            _needs_a_release,
            in_place=True,
        ),
    )
    axes = (version, *choices, checkout, _PATH)
    return Distribution(name, axes, routes, workloads, checkout.key, starter=starter or Starter())


def _needs_a_release(cell: Any) -> None:
    if cell.version == LATEST:
        raise cell.refused(
            cell.definition.version_key,
            f"`{LATEST}` is for `route: pip`. Name a release, such as 1.0.0.",
        )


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
    from packaging.requirements import InvalidRequirement, Requirement  # slow, and seldom needed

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
_PATH = PathAxis(
    "path",
    "Your wheel, or a glob for it, from this file's folder.",
    example="dist/my.whl",
    prefix="",
)
