"""`empty-package`: a build that succeeded and installed nothing."""

from collections.abc import Iterator

from hetval.model.recipe import Output
from hetval.model.report import Finding, Place
from hetval.model.rule import Rule

EMPTY_PACKAGE = Rule(
    "empty-package",
    "build",
    "A recipe that installs files gave a package with none",
    "The builders accept a script that installs into the wrong folder, or a `files:` pattern that "
    "matches nothing. An output with no script and no `files:` is a metapackage, and is not "
    "reported. One that has them and also names run requirements may be meant as one, and gets a "
    "warning.",
    "Install into $PREFIX, and check the output's `files:`. For a metapackage, remove its script.",
)


def check_empty(output: Output, recipe: str) -> Iterator[Finding]:
    """Judge an output whose package has no files."""
    if output.installs:
        named = [spec for spec in output.run if not spec.startswith("__")]
        yield EMPTY_PACKAGE.finding(
            output.name,
            "The package is empty: its build installed no files",
            fix=EMPTY_PACKAGE.remedy,
            severity="warning" if named or output.run_constraints else "error",
            place=Place(recipe),
        )
