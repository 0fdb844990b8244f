"""Random changes to C, C++ and Fortran interfaces. The old program judges `hetval.diff`.

The program uses all of the old interface and prints what each side saw. If it prints anything else
on the new library, it broke, and `diff` must say so, however the identifiers are spelled.
"""

import subprocess
from pathlib import Path
from typing import NamedTuple

import hetval
from tests.support.generated.interfaces.case import draw_case

DISAGREES = "disagrees"
# The run can't decide: an edit that may break did not break this program, and `diff` gave an error.
UNDECIDED = "undecided"


class Outcome(NamedTuple):
    kind: str  # one of those above, `compatible`, or how a break was told
    line: str


def judge(seed: int, folder: Path) -> str | None:
    """Build a case in the folder, and describe the disagreement if there is one."""
    found = outcome(seed, folder)
    return found.line if found.kind == DISAGREES else None


def outcome(seed: int, folder: Path) -> Outcome:
    """As `judge`, with the ways of agreeing told apart."""
    case = draw_case(seed)
    spell = case.spelling(renamed=False)
    case.build(folder, spell)
    case.build_program(folder, spell)
    expected, label = run_program(folder, "old"), spell(str(case))
    assert expected[0] == 0, f"{label}: the program fails on its own library"
    report = hetval.diff(folder / "old", folder / "new")
    if run_program(folder, "new") == expected:
        if not report.errors:
            return Outcome("compatible", label)
        line = f"{label}: the program works, but: {report.errors[0].message}"
        return Outcome(UNDECIDED if case.risky else DISAGREES, line)
    assert case.risky, f"{label}: compatible edits broke the program"
    if not (told := _told(case, report, spell)):
        return Outcome(DISAGREES, f"{label}: the program breaks, but {_said(report)}")
    spell = case.spelling(renamed=True)
    case.build(folder / "renamed", spell)
    report = hetval.diff(folder / "renamed/old", folder / "renamed/new")
    if not _told(case, report, spell):
        return Outcome(DISAGREES, f"{spell(str(case))}: once renamed, {_said(report)}")
    return Outcome(told, label)


def run_program(folder, side):
    environment = {"LD_LIBRARY_PATH": str(folder / side / "lib"), "GFORTRAN_ERROR_BACKTRACE": "0"}
    try:
        ran = subprocess.run(
            ["./app"], cwd=folder / "work", env=environment, capture_output=True, timeout=20
        )
    except subprocess.TimeoutExpired:
        return None, b"", b""
    return ran.returncode, ran.stdout, ran.stderr


def _told(case, report, spell):
    """How the report owns up to a break, if it does."""
    if report.errors:
        return "error"
    guessed = any(item.basis == "guess" for item in report.excused)
    if guessed and any(finding.severity == "warning" for finding in report.findings):
        return "warning"
    if case.headers:
        return None
    # DWARF may only declare a class, and then the report must name it.
    classes = [spell(name) for name in case.old.classes()]
    named = [item for item in report.unchecked if any(name in item.why for name in classes)]
    return "unchecked" if (named if case.dwarf else report.unchecked) else None


def _said(report):
    if report.findings:
        return f"no recorded guess lowered its {report.findings[0].severity}"
    return f"diff says `{report.change}`"
