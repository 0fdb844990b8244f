"""`stale-artifact`: a package from `--built` is not what its recipe gives."""

from collections.abc import Sequence

from hetval.model.report import Finding, Place
from hetval.model.rule import Rule

STALE_ARTIFACT = Rule(
    "stale-artifact",
    "build",
    "A package from `--built` is older than its recipe",
    "Its verdict would be that of another recipe. The builders put a copy of the recipe's folder "
    "into each package, and that copy is compared, less comments, `extra:`, documents and Windows "
    "scripts. Of a package without one, the requirements are compared. A local source outside the "
    "folder counts if it was edited or committed after the package's timestamp.",
    "Build it again, or check out the commit that it was built from.",
)


def stale(package: str, file: str, differences: Sequence[str], recipe: str) -> Finding:
    """`differences` say how the recipe has moved on."""
    return STALE_ARTIFACT.finding(
        package,
        "It was built from an older recipe than this one",
        evidence=[file, *differences],
        fix=STALE_ARTIFACT.remedy,
        place=Place(recipe),
    )
