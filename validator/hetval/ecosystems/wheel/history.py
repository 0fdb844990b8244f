"""A project's released wheels, each compared with the next, and the range that users should ask."""

import os
from collections.abc import Sequence
from itertools import islice, pairwise
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from hetval.ecosystems.wheel import folders
from hetval.ecosystems.wheel.archive import read_wheel
from hetval.ecosystems.wheel.targets import (
    Order,
    installed,
    order_for,
    parse_requirement,
    resolved,
    system_like,
)
from hetval.ecosystems.wheel.uv import Uv
from hetval.errors import InputError, UnavailableError
from hetval.facts.snapshot import snapshot_target
from hetval.findings.compare import compare_releases
from hetval.model.abi import Snapshot
from hetval.model.release import Advice, Release, Succession
from hetval.model.report import Report
from hetval.progress import say
from hetval.rules.release.pin_history import admitted_guesses
from hetval.rules.release.version_bump import bumped


def walk(text: str, platform: str | None, releases: int) -> tuple[list[Succession], Report]:
    """The steps between the last `releases` versions, and those that failed."""
    taken: list[tuple[Release, Snapshot]] = []
    gaps = Report()
    for order, version in _last(text, platform, releases)[::-1]:
        say(f"Reading {order.name} {version}")
        try:
            with installed(order, alone=True) as target:
                taken.append((_release(order, version), snapshot_target(target)))
        except (UnavailableError, InputError) as error:
            gaps += Report.incomplete(f"{order.name} {version}", "its ABI", error)
    steps = pairwise(taken)
    return [Succession(a, b, compare_releases(old, new)) for (a, old), (b, new) in steps], gaps


def advise(history: Sequence[Succession], parts: int) -> Report:
    """The requirement for a wheel that is built against the newest release."""
    newest = history[-1].new
    advice = newest.repinned(parts)
    guessed = admitted_guesses(history, parts, lambda stricter: f'require "{stricter.entry}"')
    summary = (
        f"Recommended requirement: {advice.entry}",
        f"In the pyproject.toml of a wheel that is built against {newest.version}:",
        f"  {advice.sections[0]}",
    )
    details = {
        "requirement": advice.entry,
        "recipe": advice.recipe,
        "sections": list(advice.sections),
    }
    return Report(tuple(filter(None, [guessed])), summary=summary, details=details)


def _last(text: str, platform: str | None, count: int) -> list[tuple[Order, Version]]:
    """Newest first. A file follows the releases before it, and a folder is the only index."""
    last = []
    if folders.is_requirement(text):
        wanted, uv = parse_requirement(text), Uv(system_like((), platform))
        resolved(wanted, uv, alone=True)  # or say why there is none
    elif os.path.isdir(text):
        wheels = list(map(read_wheel, folders.wheels_in(Path(text))))
        names = sorted({wheel.name for wheel in wheels})
        if names[1:]:
            how = f"pypi:{names[0]} --no-index --find-links {text}"
            raise InputError(f"{text} has wheels of several projects; name one, as in {how}")
        wanted, uv = Requirement(names[0]), Uv(system_like(wheels, platform), links=[text])
    else:
        wheel = read_wheel(Path(folders.file_and_extras(text)[0]))
        last.append((order_for(wheel, (), platform), wheel.version))
        wanted, uv = Requirement(f"{wheel.name}<{wheel.version.public}"), last[0][0].uv
    for version in islice(uv.versions(str(wanted), wanted.name), count - len(last)):
        last.append((resolved(Requirement(f"{wanted.name}=={version}"), uv, alone=True), version))
    return last


def _release(order: Order, version: Version) -> Release:
    """A wheel tells its users no range, so it has no pins."""

    def repinned(parts: int) -> Advice:
        public = version.public
        entry = order.name + (f">={public},<{bumped(public, parts)}" if parts else f"=={public}")
        return Advice("pyproject.toml", entry, (f'dependencies = ["{entry}"]',))

    return Release(
        order.name, str(version), min(map(str, order.tags)), (), lambda *_: True, repinned
    )
