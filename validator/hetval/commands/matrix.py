"""`hetval matrix`, and the choice of variants that it shares with `validate`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from hetval.commands import Location, Paths, command, texts
from hetval.errors import InputError
from hetval.model.report import Report
from hetval.model.request import Request
from hetval.rules.matrix.filename_collision import FILENAME_COLLISION
from hetval.runs import changes, selection
from hetval.runs.folder import MOST_SHARDS
from hetval.runs.plan import make_plan

Selection = Mapping[str, str] | Iterable[tuple[str, str]] | None  # pairs may repeat a key


class Choice(TypedDict, total=False):
    """The further options of these names."""

    backend: str
    changed_since: str | None
    cover: Literal["pairs"] | None
    shard: tuple[int, int] | None
    conda_externals: bool
    platforms: str | Iterable[str]


@command
def matrix(
    recipes: Location,
    *,
    select: Selection = None,
    channels: Paths = (),
    shards: int | None = None,
    **choice: Unpack[Choice],
) -> Report:
    """List and solve recipes' variants, and find what is wrong before anything is built."""
    with make_plan(request_for(recipes, select, channels, choice)) as plan:
        report = plan.waive(plan.resolve(), ["matrix"], [FILENAME_COLLISION.name])
        if plan.base and report.findings:
            report = changes.mark_old(report, plan.resolve_base())
    if shards:
        count = min(shards, len(selection.families(plan.chosen)))
        report += Report(details={"shards": [f"{i}/{count}" for i in range(1, count + 1)]})
    return report


def request_for(recipes: Location, select: Selection, channels: Paths, choice: Choice) -> Request:
    """The options, checked."""
    pairs = select.items() if isinstance(select, Mapping) else select or ()
    wanted = tuple((str(key).strip(), str(value).strip()) for key, value in pairs)
    if empty := ["=".join(pair).removesuffix("=") for pair in wanted if not all(pair)]:
        raise InputError(f"--select: expected KEY=VALUE, such as cuda=12.9, not {empty[0]!r}")
    index, count = choice.get("shard") or (1, 1)
    if not 1 <= index <= count <= MOST_SHARDS:
        raise InputError(f"--shard: expected I/N with I from 1 to N, not '{index}/{count}'")
    names = ",".join(texts(choice.get("platforms") or ())).lower().replace(",", " ").split()
    options: dict[str, Any] = {**choice, "platforms": tuple(names)}
    return Request(Path(recipes), select=wanted, channels=texts(channels), **options)
