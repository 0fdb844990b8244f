"""`load-failed`: the real loader fails, and no other rule says why."""

import re

from hetval.model.binary import Binary
from hetval.model.report import Finding, Severity
from hetval.model.rule import Fault, Rule
from hetval.model.scene import Scene
from hetval.model.trial import Trial

LOAD_FAILED = Rule(
    "load-failed",
    "package",
    "Loading a library or importing an extension fails, for a reason that no file shows",
    "`validate` and `check --confirm` load each public library and import each extension. A "
    "constructor or a module's initialization may crash, raise, exit or hang. It is a warning if "
    "this machine may be to blame, for lack of a GPU or an instruction, and if a module that its "
    "package doesn't import wants another that is not installed.",
    "Load it yourself, under gdb if it crashes, and mend what the last lines name.",
)

_OF_A_GPU = re.compile(r"(?i)\b(cuda|gpu|nvidia|nvml|hip|rocm)(?![a-z]{0,2}/)")


def failed(scene: Scene, binary: Binary, trial: Trial) -> Fault:
    """Files that fail alike are one cause."""
    verb = "imported" if trial.method == "import" else "loaded"
    ending = f": the process {trial.ended}" if trial.ended and not trial.complaints() else ""
    said = tuple(line.replace(f"{scene.target.root}/", "") for line in trial.said)
    severity: Severity = "warning" if (doubt := _doubt(trial, said)) else "error"
    message = f"it can't be {verb}{ending}{doubt}"
    finding = Finding(
        LOAD_FAILED.name, severity, scene.subject(binary), message, said, LOAD_FAILED.remedy,
        confirmed=True,
    )  # fmt: skip
    return Fault(finding, (scene.owner(binary), message, said[-1:]))


def _doubt(trial: Trial, said: tuple[str, ...]) -> str:
    text = "\n".join(said)
    if trial.complaints():
        return ""
    if "SIGILL" in trial.ended:
        return "; it may be built for a newer processor than this machine's"
    if _OF_A_GPU.search(text) and not trial.had_gpu:
        return "; it may need a GPU, which this machine lacks"
    if trial.in_package and trial.lacks_module:
        return "; its package can, and may use it only where that module is installed"
    return ""
