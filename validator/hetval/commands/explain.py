"""`hetval explain`."""

from pathlib import Path

from hetval import ecosystems
from hetval.commands import Location, Paths, command, texts
from hetval.findings.explain import explain_logs
from hetval.model.report import Report


@command
def explain(log: Location, *more: Location, search: Paths = (), packager: str = "none") -> Report:
    """Name the causes in failed builds' logs, looking for missing symbols under `search`."""
    folders = [Path(folder) for folder in texts(search)]
    terms = ecosystems.named(packager).packager_near([Path(), *folders])
    return explain_logs(texts([log, *more]), folders, terms)
