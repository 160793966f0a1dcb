"""What `rigctl doctor` reports. `rigd check` adds those that take the daemon's own code."""

from typing import Literal

from msgspec import Struct

from rigctl.errors import RigError


class Finding(Struct):
    check: str
    status: Literal["ok", "warn", "fail"]
    message: str
    fix: str | None = None

    def __str__(self) -> str:
        fix = f"\n{'':17}fix: {self.fix}" if self.fix else ""
        return f"{self.status:<6}{self.check:<11}{self.message}{fix}"


class Report(Struct):
    ok: bool
    findings: list[Finding]


def report_of(findings: list[Finding]) -> Report:
    return Report(all(finding.status != "fail" for finding in findings), findings)


def failed(check: str, error: RigError, fix: str) -> Finding:
    """`fix` is for an error that has no hint of its own."""
    return Finding(check, "fail", error.message, error.hint or fix)
