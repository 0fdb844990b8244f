"""`unused-waiver`: hetval.yaml accepts something that is not there."""

from hetval.model.rule import Rule

UNUSED_WAIVER = Rule(
    name="unused-waiver",
    stage="package",
    summary="A waiver in hetval.yaml matches no finding",
    explanation="A waiver that outlives its finding would hide the same fault when it comes back. "
    "It is reported only when the run could have shown the finding: not when some variants were "
    "left out or did not build, when the waived rule's stage did not run, or when its subject was "
    "not fully checked.",
    remedy="Delete the waiver, or correct its `subject`, `match` or `variant`.",
)
