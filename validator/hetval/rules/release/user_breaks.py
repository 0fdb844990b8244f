"""A package or a program that was built against the old release fails with the new."""

from hetval.model.impact import Verdict
from hetval.model.report import Finding
from hetval.model.rule import Rule

USER_BREAKS = Rule(
    "user-breaks",
    "release",
    "A dependant fails with the new release",
    "It needs a library, a symbol or a symbol version that is gone, or what it imports leads to a "
    "type that changed. The subject is the user. One that may have compiled in something that "
    "changed is not reported, but listed as `unknown`. `impact` reports this, and so does "
    "`validate --against` with `--users`, where a user whose pins keep the new release out gets a "
    "warning.",
    "Rebuild the user against the new release. Until then, keep that release from it.",
)


def user_breaks(user: Verdict, new: str) -> Finding:
    """The error for one user."""
    message = f"{user.subject} breaks with {new}."
    fix = f"Rebuild it against {new}."
    if user.admits_new:
        message += " Its pins admit that release today."
        fix += " `hetval impact --repodata-patch` writes the patch that keeps them apart."
    elif user.admits_new is False:
        message += " Its pins keep that release out."
    return USER_BREAKS.finding(user.subject, message, evidence=user.evidence, fix=fix)
