"""Jinja, set up so that whatever a template prints is text, and holds no credentials."""

import functools
import re
from collections.abc import Sequence
from datetime import datetime

import jinja2
from markupsafe import Markup, escape

from wheelgap.report import answer, axes, bench, differences, evidence, findings, history, profiles
from wheelgap.report.conditions import Hardware
from wheelgap.report.page import charts, reproducing, waterfall
from wheelgap.system import progress
from wheelgap.system.text import counted, printable

_MOST_CHARACTERS = 400
_CODE = re.compile(r"`([^`\n]+)`|(?<!\S)(--?[A-Za-z][\w=-]*)")


def template(name: str) -> jinja2.Template:
    return _environment().get_template(name)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        abridged=_abridged,
        chunks=_chunks,
        counted=counted,
        duration=progress.duration,
        minus=lambda figure: figure.replace("-", "−"),
        prose=_prose,
        when=_when,
    )
    environment.globals.update(
        answer=answer,
        axes=axes,
        bench=bench,
        charts=charts,
        course=history,
        differences=differences,
        evidence=evidence,
        findings=findings,
        hardware=Hardware.of,
        profiles=profiles,
        reproducing=reproducing,
        waterfall=waterfall,
    )
    return environment


def _shown(value: object) -> object:
    return value if isinstance(value, Markup) else printable(str(value))


def _prose(text: str) -> Markup:
    """A message, with its flags and what it quotes in backticks set as code."""
    return Markup(_CODE.sub(r"<code>\1\2</code>", str(escape(printable(text)))))


def _abridged(text: str) -> str:
    # Masked before it is cut, since half of an address would no longer be known for one.
    whole = " ".join(printable(text).split())
    return whole if len(whole) <= _MOST_CHARACTERS else f"{whole[:_MOST_CHARACTERS]}…"


def _chunks(items: Sequence[object], first: int) -> tuple[Sequence[object], Sequence[object]]:
    """What is shown and what is folded away. A fold is not worth it for an item or two."""
    return (items, []) if len(items) <= first + 2 else (items[:first], items[first:])


def _when(started: str | datetime) -> str:
    return f"{str(started)[:16].replace('T', ' ')} UTC"
