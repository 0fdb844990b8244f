"""Whether a change reaches programs depends on code that is not compared."""

from hetval.model.report import Finding
from hetval.model.rule import Excuse, Fault

MAYBE_UNUSED = Excuse(
    "maybe-unused",
    "A constant changed, a member took the place of padding, a callback lost its result, or two "
    "parameters of one type swapped their names. That breaks programs only if either side acts on "
    "it, which the interface does not show.",
)


def maybe_unused(finding: Finding) -> Fault:
    """The finding as a warning."""
    return Fault(
        finding, None, MAYBE_UNUSED.grant(finding.subject, finding.rule, *finding.evidence)
    )
