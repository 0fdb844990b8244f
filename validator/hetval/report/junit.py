"""The report as JUnit XML, which most CI services display."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

from hetval.groups import group
from hetval.model.report import Finding, Report
from hetval.model.variant import Variant
from hetval.report import digest, machines
from hetval.report.digest import message, printable

# A variant passes only if all that was asked for was done. One with an error always fails.
_OUTCOMES = {"passed": "", "resolved": "", "listed": "skipped", "blocked": "skipped"}
_OUTCOMES |= {"failed": "failure", "unsolvable": "skipped", "incomplete": "error"}
_VERDICTS = {"pass": "", "fail": "failure", "incomplete": "error"}


class _Case(NamedTuple):
    group: str
    name: str
    outcome: str  # failure, error, skipped, or empty for a pass
    message: str
    text: str = ""
    seconds: float = 0.0


def render(report: Report) -> str:
    """A test case for each variant, other finding, unchecked item and machine, and the verdict."""
    cases = list(_cases(report))
    counts = {"tests": str(len(cases))}
    for name, outcome in ("failures", "failure"), ("errors", "error"), ("skipped", "skipped"):
        counts[name] = str(sum(case.outcome == outcome for case in cases))
    root = ElementTree.Element("testsuites", counts, name="hetval")
    suite = ElementTree.SubElement(root, "testsuite", counts, name="hetval")
    suite.extend(map(_element, cases))
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode")


def _cases(report: Report) -> Iterator[_Case]:
    by_variant: dict[str, list[Finding]] = {variant.id: [] for variant in report.variants}
    for finding in report.findings:
        for name in by_variant.keys() & finding.variants:
            by_variant[name].append(finding)
    for variant in report.variants:
        yield _variant_case(variant, by_variant[variant.id])
    others = (one for one in report.findings if by_variant.keys().isdisjoint(one.variants))
    by_subject = group(others, lambda finding: (finding.rule, finding.subject))
    for (rule, subject), findings in by_subject.items():
        error = _first_error(findings)
        yield _Case(rule, subject, "failure" if error else "", error, _details(findings))
    for gap in digest.gaps(report.unchecked):
        name = f"{gap.what} of {digest.some(gap.subjects, 3)}"
        outcome = "error" if gap.required else "skipped"
        yield _Case("unchecked", name, outcome, gap.why, "\n".join(gap.subjects))
    heading, *rows = machines.table(report)
    for row in rows:
        said = ", ".join(map(" ".join, zip(heading[1:], row[1:], strict=True)))
        yield _Case("machine", row[0], _VERDICTS[row[-1]], said, said)
    outcome = _VERDICTS[report.verdict]
    yield _Case("run", "verdict", outcome, digest.totals(report), "\n".join(report.summary))


def _variant_case(variant: Variant, findings: Sequence[Finding]) -> _Case:
    error = _first_error(findings)
    outcome = "failure" if error else _OUTCOMES.get(variant.status, "error")
    message = error or variant.status
    return _Case(variant.package, variant.id, outcome, message, _details(findings), variant.seconds)


def _first_error(findings: Sequence[Finding]) -> str:
    errors = (f"{item.rule}: {item.message}" for item in findings if item.severity == "error")
    return next(errors, "")


def _details(findings: Sequence[Finding]) -> str:
    lines = []
    for item in findings:
        lines += [f"{item.severity}[{item.rule}] {item.subject}", f"  {message(item)}"]
        lines += [f"    | {line}" for line in item.evidence]
        lines += [f"  on: {name}" for name in item.machines]
        lines += [f"  stage: {item.stage}"] if item.stage else []
        lines += [f"  at: {digest.location(item)}"] if item.file else []
        lines += [f"  fix: {item.fix}"] if item.fix else []
    return "\n".join(lines)


def _element(case: _Case) -> ElementTree.Element:
    element = ElementTree.Element(
        "testcase",
        classname=printable(f"hetval.{case.group}"),
        name=printable(case.name),
        time=f"{case.seconds:.3f}",
    )
    if case.outcome:
        detail = ElementTree.SubElement(element, case.outcome, message=printable(case.message))
        detail.text = printable(case.text)
    elif case.text:
        ElementTree.SubElement(element, "system-out").text = printable(case.text)
    return element
