"""`hetval explain`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hetval import ecosystems
from hetval.commands import Location, Paths, command, texts
from hetval.errors import InputError, UnavailableError
from hetval.findings.environment import environment_among, joined
from hetval.findings.explain import explain_read, read
from hetval.model.report import Report


@command
def explain(
    log: Location,
    *more: Location,
    search: Paths = (),
    packager: str = "none",
    env: Location | None = None,
    on: Paths = (),
    failed: bool = False,
) -> Report:
    """Name the causes in logs, looking for missing symbols under `search`.

    The environment `env`, or else one that the logs name, is examined too, and held against the
    machines `on`. If the job is known to have `failed`, the report is never a pass.
    """
    if env is not None and not os.path.isdir(env):
        raise InputError(f"--env takes the folder of an environment; {os.fspath(env)} is none")
    folders, machines = [Path(folder) for folder in texts(search)], texts(on)
    terms = ecosystems.named(packager).packager_near([Path(), *folders])
    logs = [read(path) for path in texts([log, *more])]
    report = explain_read(logs, folders, terms, failed)
    if env is not None:
        return _examined(report, os.fspath(env), machines, whole=True)
    named = environment_among(path for one in logs for path in one.paths)
    if machines and named:
        return _examined(report, named, machines, whole=True)
    if machines:
        why = "the log names no environment that is on this machine; give one with --env"
        return report + Report.incomplete("--on", "machines", why)
    if named and report.details["stage"] in ("load", "run"):
        try:
            return _examined(report, named, (), whole=False)
        except (InputError, UnavailableError, OSError) as error:  # nobody asked for it
            return report + Report.saying(f"{named} could not be examined: {error}")
    return report


def _examined(report: Report, prefix: str, on: Sequence[str], whole: bool) -> Report:
    """LD_LIBRARY_PATH counts, as it is the likeliest source of a library of another version."""
    from hetval.commands.check import library_path, machines_for  # late: most logs need no look
    from hetval.ecosystems.targets import open_target
    from hetval.findings.check import check_target
    from hetval.policy import Policy

    machines, _ = machines_for(on, Policy())
    with open_target(prefix) as opened:
        target = replace(opened, machines=machines, library_path=library_path())
        return joined(report, check_target(target), target, whole)
