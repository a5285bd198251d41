"""matrix.yaml's JSON Schema, for editors and linters.

It knows each key and the plain spelling of its values. The reader forgives more, such as letter
case, and checks what a schema cannot: which versions go together, and what an id refers to.
"""

import json

from wheelgap.matrix import builds, projects
from wheelgap.matrix.definitions import Distribution, Route
from wheelgap.matrix.model import SEVERITIES
from wheelgap.matrix.schema_parts import (
    FLAG,
    OFF,
    SCALAR,
    TEXT,
    Schema,
    about,
    any_number,
    either,
    mapping,
    matching,
    ref,
    some,
)
from wheelgap.system import devices

_STATEMENT = {"statement": about("What to time.", TEXT), "setup": about("Run once, first.", TEXT)}
_COMMAND = {"command": about("A whole shell command to time.", TEXT)}
_WORKLOADS = some(either(TEXT, mapping(_STATEMENT, "statement"), mapping(_COMMAND, "command")))


def text(project: Distribution) -> str:
    return json.dumps(schema(project), indent=2) + "\n"


def schema(project: Distribution) -> Schema:
    """The schema of a matrix of this project."""
    keys = {
        "format": about("The format of this file.", {"enum": [1, "1"]}),
        "project": about(
            "A distribution's name. Renew this schema when you change it.", matching(projects.NAME)
        ),
        "builds": about("The wheels to get. An entry's lists multiply.", some(ref("build"))),
        "compare": about("The pairs of cells to time.", any_number(ref("comparison"))),
        "gate": about("What the release gate checks.", either(ref("gate"), {"type": "null"})),
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "wheelgap's matrix.yaml",
        **mapping(keys),
        "anyOf": [{"required": ["builds"]}, {"required": ["gate"]}],
        "definitions": {
            "build": _build(project),
            "comparison": _comparison(),
            "gate": _gate(),
            **_axes(project),
        },
    }


def _axes(project: Distribution) -> dict[str, Schema]:
    found = {key: about(axis.about, axis.schema()) for key, axis in project.axis.items()}
    # Editors complete the values of an enum, and not those of a pattern.
    found["route"] = about(found["route"]["description"], some({"enum": list(project.route)}))
    return {f"axis.{key}": each for key, each in found.items()}


def _build(project: Distribution) -> Schema:
    values = {axis.name: ref(f"axis.{key}") for key, axis in project.axis.items()}
    keys = values | {
        "name": about(
            "Stands in the cell's id for its paths and options.",
            {**TEXT, "pattern": f"^{builds.VARIANT}$"},
        ),
        "default": _default(),
        "exclude": about(
            "Combinations to leave out.", any_number(mapping(values) | {"minProperties": 1})
        ),
    }
    return mapping(keys, "route") | {
        "allOf": [_of_route(project, route) for route in project.routes]
    }


def _default() -> Schema:
    accelerators = [*filter(devices.is_accelerator, devices.known())]
    only_there = "".join(f"; {name} means only where there is one" for name in accelerators)
    return about(f"Whether a plain run has it{only_there}.", {"enum": FLAG["enum"] + accelerators})


def _of_route(project: Distribution, route: Route) -> Schema:
    """The schema's conditions for the entries of one route.

    An exclude may remove the cells that a route cannot build, so only the reader can tell.
    """
    return {
        "if": {"properties": {"route": {"const": route.name}}, "not": {"required": ["exclude"]}},
        "then": {
            "required": [project.axis[key].name for key in route.required],
            "properties": {a.name: some(OFF) for a in project.axes if a.key not in route.keys},
        },
    }


def _comparison() -> Schema:
    def assignments(value: Schema) -> Schema:
        names = {"propertyNames": {"pattern": "^[A-Za-z_][A-Za-z0-9_]*$"}}
        return {"type": ["object", "null"], **names, "additionalProperties": value}

    settings = {
        "args": about("Workload arguments.", assignments(SCALAR)),
        "env": about("Environment variables.", assignments(either(SCALAR, {"type": "null"}))),
    }
    keys = {
        "baseline": about("One cell id.", TEXT),
        "candidates": about("Cell ids or glob patterns.", some(TEXT)),
        "workloads": about("Workload names, paths of scripts, or statements.", _WORKLOADS),
        "settings": about("For the candidate's side only.", mapping(settings)),
        "device": about("Where to run the workloads.", {"enum": list(devices.known())}),
        "name": about("For `wheelgap run --compare NAME`.", TEXT),
        "default": _default(),
    }
    return mapping(keys, "baseline")


def _gate() -> Schema:
    waiver = {
        "rule": about("A rule's id.", TEXT),
        "reason": about("Why, for the report.", TEXT),
        "target": about("A pattern of the targets that it is for.", TEXT),
    }
    severity = waiver | {"severity": about("The new severity.", {"enum": list(SEVERITIES)})}
    waiver |= {"unchecked_only": about("Waive only what the rule could not check.", FLAG)}
    keys = {
        "import": about("Install and import each wheel.", FLAG),
        "baseline": about("A target, a folder of wheels, or latest.", TEXT),
        "workloads": about("What to time against the baseline.", _WORKLOADS),
        "max_slowdown": about(
            "The loss of speed that is allowed, such as 5%.",
            {**TEXT, "pattern": r"^\d\d?([.,]\d+)? ?%?$", "minimum": 0, "exclusiveMaximum": 100},
        ),
        "severities": about(
            "Other severities for rules.",
            any_number(mapping(severity, "rule", "severity", "reason")),
        ),
        "waivers": about("Rules to let pass.", any_number(mapping(waiver, "rule", "reason"))),
    }
    return mapping(keys)
