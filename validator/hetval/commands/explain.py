"""`hetval explain`."""

from hetval import ecosystems
from hetval.commands import Location, Paths, command, texts
from hetval.findings.explain import explain_logs
from hetval.model.report import Report


@command
def explain(log: Location, *more: Location, search: Paths = (), packager: str = "none") -> Report:
    """Name the causes in failed builds' logs, looking for missing symbols under `search`."""
    return explain_logs(texts([log, *more]), texts(search), ecosystems.named(packager).packager)
