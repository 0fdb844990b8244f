"""Why a build or test failed: the recipe's fault, or the machine's."""

import itertools
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace

from hetval.ecosystems.backend import Step
from hetval.errors import ToolError, UnavailableError
from hetval.findings.explain import explain_logs
from hetval.model.packager import Packager
from hetval.model.report import Finding, Report
from hetval.model.rule import Rule
from hetval.processes import TimeLimitError, last_lines
from hetval.rules.build.failed_step import failed_step

_NOT_THE_RECIPE = re.compile(
    "No space left on device|Disk quota exceeded|CondaHTTPError|Could not download"
    "|error sending request|Could not resolve host|All fetchers failed"
    r"|Request failed after \d+ retries|HTTP status (client error \(40[137]|server error)"
    r"|received unexpected status code"
)
# What conda-build and rattler-build print after any script that failed.
_BUILDERS_EPILOGUE = re.compile(
    "Leaving build/test directories|conda_build/|CalledProcessError|Script (execution )?failed"
    "|ERROR Running tests for"
)
_TRACED_COMMAND = re.compile(r"[\s│]*\+ ")  # from `bash -x`, perhaps in rattler-build's frame


def causes(
    rule: Rule, package: str, packager: Packager, error: ToolError, step: Step, start: int
) -> list[Finding]:
    """The causes in the log from byte `start`, while the build tree is still there to search.

    Raises `UnavailableError` if the failure says nothing about the recipe.
    """
    if any(shutil.disk_usage(place).free < 1 << 20 for place in (step.work, step.log)):
        raise UnavailableError(f"no space is left for {step.work} or {step.log}")
    own = step.work / "step.log"  # what an earlier step printed is no cause of this failure
    with step.log.open("rb") as whole, own.open("wb") as part:
        part.write(b"\n" * whole.read(start).count(b"\n"))  # so that line numbers hold
        shutil.copyfileobj(whole, part)
    tail = last_lines(own, 200)
    if trouble := next(filter(_NOT_THE_RECIPE.search, tail), None):
        raise UnavailableError(trouble.strip())
    explained = Report()
    if not isinstance(error, TimeLimitError):
        explained = explain_logs([own], [step.work], packager, failed=True)
    found = explained.errors or [
        replace(failed_step(rule, package, str(error), _evidence(explained, tail)), file=str(own))
    ]
    return [
        replace(f, subject=package, file=str(step.log) if f.file == str(own) else f.file)
        for f in found
    ]


def _evidence(explained: Report, tail: Sequence[str]) -> list[str]:
    """The script's last command, and the first error or else the script's last output."""
    script = list(itertools.takewhile(lambda line: not _BUILDERS_EPILOGUE.search(line), tail))
    script = [line for line in script or tail if not line.startswith("export ")]
    commands = [place for place, line in enumerate(script) if _TRACED_COMMAND.match(line)]
    last = commands[-1] if commands else -1
    errors = [item.why for item in explained.unchecked if item.what == "cause"]
    errors = [error for error in errors if not _BUILDERS_EPILOGUE.search(error)]
    return script[last : last + 1] + (errors or script[last + 1 :][-8:])
