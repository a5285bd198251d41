"""What the gate found, what it could not check, and its verdict."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from wheelgap.errors import EnvironmentLacks
from wheelgap.measure.model import Comparison

FAILED = 1
EVERY_RULE = "all"


@dataclass(frozen=True)
class Finding:
    """`reason` is the policy's, where it changed the severity. A waived finding is a note."""

    target: str
    rule: str
    severity: str
    message: str
    fix: str
    files: tuple[str, ...] = ()
    waived: bool = False
    reason: str | None = None


@dataclass(frozen=True)
class NotChecked:
    """A rule that could not run or decide. It is `EVERY_RULE` for a target that cannot be read."""

    target: str
    rule: str
    reason: str
    waiver: str | None = None
    exit_code: int = EnvironmentLacks.exit_code


@dataclass(frozen=True)
class Checked:
    """One target, with each rule that was applied to it and what the rule saw on the way."""

    target: str
    sha256: str | None
    baseline: str | None
    rules: dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class OutOfScope:
    """A file of a release that is no wheel for a Linux that wheelgap reads."""

    target: str
    reason: str


@dataclass(frozen=True)
class UnusedWaiver:
    """A waiver that matched nothing. `target` is its glob."""

    rule: str
    target: str
    reason: str


@dataclass(frozen=True)
class Result:
    """`out_of_scope` and `unused_waivers` have no part in the verdict."""

    passed: bool
    exit_code: int
    findings: tuple[Finding, ...]
    not_checked: tuple[NotChecked, ...]
    checked: tuple[Checked, ...]
    comparisons: tuple[Comparison, ...] = ()
    out_of_scope: tuple[OutOfScope, ...] = ()
    unused_waivers: tuple[UnusedWaiver, ...] = ()

    @staticmethod
    def of(
        findings: Iterable[Finding],
        not_checked: Iterable[NotChecked],
        checked: Iterable[Checked],
        comparisons: Iterable[Comparison] = (),
    ) -> "Result":
        findings, not_checked = tuple(findings), tuple(not_checked)
        codes = [FAILED for finding in findings if finding.severity == "error"]
        codes += [entry.exit_code for entry in not_checked if not entry.waiver]
        exit_code = min(codes, default=0)
        return Result(
            not exit_code, exit_code, findings, not_checked, tuple(checked), tuple(comparisons)
        )

    def only(self, targets: Collection[str]) -> "Result":
        """The verdict on some of the targets."""
        return Result.of(
            (finding for finding in self.findings if finding.target in targets),
            (entry for entry in self.not_checked if entry.target in targets),
            (entry for entry in self.checked if entry.target in targets),
            (comparison for comparison in self.comparisons if comparison.b in targets),
        )
