"""A build or test that failed for a reason that no other rule names."""

from collections.abc import Iterable

from hetval.model.report import Finding
from hetval.model.rule import Rule

BUILD_FAILED = Rule(
    "build-failed",
    "build",
    "The build failed, and its log shows no cause that hetval knows",
    "`validate` first explains a failed build's log, and reports a known cause under that "
    "cause's own rule. This rule is for the rest, and for a build that met its time limit.",
    "Read the variant's log in the run folder. hetval.yaml's `limits` sets the time limit.",
)
TEST_FAILED = Rule(
    "test-failed",
    "build",
    "The package's own tests failed, and their log shows no cause that hetval knows",
    "The recipe's tests run on the built package once it has passed the checks.",
    "Read the variant's log in the run folder. hetval.yaml's `limits` sets the time limit.",
)


def failed_step(rule: Rule, package: str, reason: str, lines: Iterable[str]) -> Finding:
    """`reason` is how the tool ended, and `lines` the part of its log to read first."""
    step = "build" if rule is BUILD_FAILED else "tests"
    return rule.finding(package, f"The {step} failed: {reason}", evidence=lines, fix=rule.remedy)
