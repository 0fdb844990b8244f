"""`load-failed`: the real loader fails, and no other rule says why."""

from hetval import patterns
from hetval.analysis.loading.plugins import Plugins
from hetval.model.binary import Binary
from hetval.model.report import Finding, Severity
from hetval.model.rule import Fault, Rule
from hetval.model.trial import Trial

LOAD_FAILED = Rule(
    "load-failed",
    "package",
    "Loading a library or importing an extension fails, for a reason that no file shows",
    "`validate` and `check --confirm` load each library and import each extension. A "
    "constructor or a module's initialization may crash, raise, exit or hang. It is a warning if "
    "this machine may be to blame, for lack of a GPU or an instruction, for a plugin, which is "
    "tried without its host, and if a module that its package doesn't import wants another that is "
    "not installed.",
    "Load it yourself, under gdb if it crashes, and mend what the last lines name.",
)

_OF_A_GPU = patterns.lazy(r"(?i)\b(cuda|gpu|nvidia|nvml|hip|rocm)(?![a-z]{0,2}/)")


def failed(plugins: Plugins, binary: Binary, trial: Trial) -> Fault:
    """Files that fail alike are one cause."""
    scene = plugins.scene
    verb = "imported" if trial.method == "import" else "loaded"
    ending = f": the process {trial.ended}" if trial.ended and not trial.complaints() else ""
    said = tuple(line.replace(f"{scene.target.root}/", "") for line in trial.said)
    is_linked = any(top.kind == "executable" for top in plugins.tops[binary])
    is_plugin = trial.method in ("link", "dlopen") and plugins.is_private(binary) and not is_linked
    doubt = _doubt(trial, said) or "; it may count on a host to have run first" * is_plugin
    severity: Severity = "warning" if doubt else "error"
    message = f"it can't be {verb}{ending}{doubt}"
    finding = Finding(
        LOAD_FAILED.name, severity, scene.subject(binary), message, said, LOAD_FAILED.remedy,
        confirmed=True,
    )  # fmt: skip
    return Fault(finding, (scene.owner(binary), message, said[-1:]))


def _doubt(trial: Trial, said: tuple[str, ...]) -> str:
    text = "\n".join(said)
    if trial.complaints() or (trial.lacks_module and not trial.in_package):
        return ""
    if "SIGILL" in trial.ended:
        return "; it may be built for a newer processor than this machine's"
    if _OF_A_GPU.search(text) and not trial.had_gpu:
        return "; it may need a GPU, which this machine lacks"
    if trial.in_package and trial.lacks_module:
        return "; its package can, and may use it only where that module is installed"
    return ""
