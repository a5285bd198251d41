"""The gate's result as JUnit XML: a suite for each target, and a test case for each rule."""

from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from wheelgap.gate.model import EVERY_RULE, Result
from wheelgap.report.findings import by_target, details
from wheelgap.system.text import printable

_NAME = "wheelgap check"
_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
_NOT_XML = {0xFFFE: "\ufffd", 0xFFFF: "\ufffd"}


def render(result: Result) -> str:
    root = Element("testsuites", name=_NAME)
    rules = {entry.target: entry.rules for entry in result.checked}
    rules |= {e.target: {EVERY_RULE: ()} for e in result.not_checked if e.rule == EVERY_RULE}
    parts = by_target(result)
    for target in rules:
        own = parts[target]
        suite = SubElement(root, "testsuite", name=_text(target))
        for rule, seen in rules[target].items():
            case = SubElement(suite, "testcase", classname=_text(target), name=_text(rule))
            _fill(case, rule, own, seen)
    for entry in result.out_of_scope:
        suite = SubElement(root, "testsuite", name=_text(entry.target))
        case = SubElement(suite, "testcase", classname=_text(entry.target), name=EVERY_RULE)
        SubElement(case, "skipped", message=_text(f"Out of scope: {entry.reason}"))
    for element in (root, *root):
        for attribute, tag in _COUNTED.items():
            element.set(attribute, str(len(list(element.iter(tag)))))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def is_report(path: Path) -> bool:
    """Whether a file is one that `render` made."""
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return f'<testsuites name="{_NAME}"'.encode() in stream.read(100)


def _fill(case: Element, rule: str, result: Result, seen: tuple[str, ...]) -> None:
    findings = [finding for finding in result.findings if finding.rule == rule]
    open_ = [entry for entry in result.not_checked if entry.rule == rule]
    outcomes = {
        "failure": ["\n".join(details(each)) for each in findings if each.severity == "error"],
        # An error, not a skip: CI systems show skipped cases as passing.
        "error": [f"Not checked: {entry.reason}" for entry in open_ if not entry.waiver],
        "skipped": [f"Waived: {entry.waiver}" for entry in open_ if entry.waiver]
        + [f"Waived: {finding.reason}" for finding in findings if finding.waived],
    }
    if tag := next((tag for tag in outcomes if outcomes[tag]), None):
        first = outcomes[tag][0].partition("\n")[0]
        SubElement(case, tag, message=_text(first)).text = _text("\n\n".join(outcomes[tag]))
    output = [f"{each.severity}: " + "\n".join(details(each)) for each in findings]
    output += [*(f"not checked: {entry.reason}" for entry in open_), *seen]
    if output:
        SubElement(case, "system-out").text = _text("\n\n".join(output))


def _text(text: str) -> str:
    return printable(text).translate(_NOT_XML)
