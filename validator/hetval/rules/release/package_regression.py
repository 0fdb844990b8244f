"""`package-regression`: a release gives its users less than the last one did."""

from hetval.model.report import Finding
from hetval.model.rule import Rule

PACKAGE_REGRESSION = Rule(
    "package-regression",
    "release",
    "A release lost files, `run_exports` or tests, or its number went down",
    "Each package is held against its variant's last published build. Without its headers, "
    "links, pkg-config or CMake files, what was built against it no longer builds. Without "
    "`run_exports`, that builds and then doesn't load. A build with a lower number is never "
    "installed, and one that newly needs the GPU driver fails on machines that have none. Files "
    "that a dependency now holds, or whose names follow the version, are not lost. A few files "
    "among many in a new version, lost tests and a fix to an older series are warnings.",
    "Restore what the finding names. If it is meant, waive it by name with `match`.",
)


def lost_tests(package: str, old_version: str) -> Finding:
    """The last build shipped tests, and this one has none."""
    return PACKAGE_REGRESSION.finding(
        package,
        f"It has no tests, though {old_version} had.",
        fix="Restore this output's `test:` section (`tests:` in recipe.yaml), and see that no "
        "selector leaves it out.",
        severity="warning",
        names=["tests"],
    )


def lost_output(name: str, last_file: str) -> Finding:
    """The recipe gave this package in its last release."""
    return PACKAGE_REGRESSION.finding(
        name,
        "The recipe no longer gives this output, so what depends on it stays on the last release.",
        evidence=[f"last published: {last_file}"],
        fix=f"Put {name} back in `outputs:`, if only as a package that depends on its successor.",
        names=[name],
    )
