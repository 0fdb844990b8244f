"""`hetval merge`: one run from its shards, or from the jobs of its configs and platforms."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from hetval.commands import Location, Paths, command, texts
from hetval.commands.validate import plan_digest, recipes_digest, shard_line
from hetval.ecosystems.base import OTHER_PLATFORM
from hetval.errors import InputError
from hetval.files import needing_space
from hetval.findings.ledger import across_variants
from hetval.groups import distinct
from hetval.model.report import Report, Unchecked
from hetval.model.request import Request
from hetval.processes import interruptible
from hetval.runs.folder import REPORT, About, Run, about_run, nearby, verify
from hetval.runs.plan import SELECTED, Plan, make_plan
from hetval.runs.together import Gates, judge_together


class _Shard(NamedTuple):
    folder: Path
    report: Report
    about: About


@command
@interruptible()
@needing_space()
def merge(
    shard: Location, *more: Location, out: Location = "hetval-run", channels: Paths = ()
) -> Report:
    """Join the shards into `out`. A shard that is missing or unfinished makes it incomplete.

    A run keeps no login, so `channels` may give its channels' again.
    """
    texts(channels)
    run, folders = Run(Path(out)), distinct(Path(one).resolve() for one in (shard, *more))
    if run.folder in folders:
        raise InputError("--out must not be one of the shards")
    if not any((folder / REPORT).exists() for folder in folders):
        raise InputError(f"none of these is a run: it takes a {REPORT} from `hetval validate`")
    shards, unfinished = _load(folders)
    _require_one_run(shards)
    verify(a for one in shards for variant in one.report.variants for a in variant.artifacts)
    with run.writing():
        if not shards:
            run.save(unfinished)
            return unfinished
        about = _as_one(shards)
        report = _copied(shards, about, run)
        if gaps := _missing(shards, about):
            report += unfinished + Report.of(gaps)
        elif shards[1:] and about.chosen:
            report = _judged_as_a_whole(report, about, shards)
        if not shards[0].about.shard:  # no count tells whether such a job was needed
            report += unfinished
        report = across_variants(report) + replace(about, provisional=()).as_report()
        run.save(report)
        run.tidy(report)
    return nearby(report) + Report.saying(f"The run is in {out}.")


def _load(folders: Sequence[Path]) -> tuple[list[_Shard], Report]:
    """The shards that finished, and why the others didn't."""
    shards, unfinished = [], Report()
    for folder in folders:
        if not (folder / REPORT).exists():
            unfinished += Report.incomplete(str(folder), "its variants", "it holds no run")
        elif about := about_run(report := Run(folder).load()):
            shards.append(_Shard(folder, report, about))
        else:
            why = report.unchecked[0].why if report.unchecked else "it did not finish"
            unfinished += Report.incomplete(str(folder), "its variants", why)
    return shards, unfinished


def _require_one_run(shards: Sequence[_Shard]) -> None:
    """Shards share their plan. Jobs share their recipes, and on one platform their selection."""
    options = attrgetter("recipe_files", "channels", "against", "lower_bounds", "shards", "users")
    seen: dict[object, Path] = {}
    for folder, _, about in shards:
        first = shards[0]
        peer = next(one.about for one in shards if one.about.platforms == about.platforms)
        is_job = about.siblings is not None and first.about.siblings is not None
        plan = attrgetter("siblings") if is_job else attrgetter("plan", "chosen")
        if options(about) != options(first.about) or plan(about) != plan(
            peer if is_job else first.about
        ):
            raise InputError(
                f"{folder} and {first.folder} are not shards of one run: their recipes or "
                "options differ"
            )
        for part in about.chosen if is_job else [about.shard or (1, 1)]:
            if (same := seen.setdefault(part, folder)) != folder:
                raise InputError(f"{folder} and {same} are the same shard")


def _as_one(shards: Sequence[_Shard]) -> About:
    """What one run of them all would have said of itself."""
    parts = sorted((one.about for one in shards), key=attrgetter("platforms"))
    chosen = distinct(*(part.siblings or part.chosen for part in parts))
    return replace(
        parts[0],
        matrix=sum({part.platforms: part.matrix for part in parts}.values()),
        chosen=chosen,
        shard=None,
        provisional=distinct(*(part.provisional for part in parts)),
        waivers={name: own for part in parts for name, own in part.waivers.items()},
        platforms=distinct(*(part.platforms for part in parts)),
        siblings=None,
        undecided=distinct(*(part.undecided for part in parts)),
    )


def _missing(shards: Sequence[_Shard], whole: About) -> list[Unchecked]:
    have, count = {one.about.shard or (1, 1) for one in shards}, shards[0].about.shards
    absent = [f"shard {i}/{count}" for i in range(1, count + 1) if (i, count) not in have]
    given = {name for one in shards for name in one.about.chosen}
    absent += [name for name in whole.chosen if name not in given]
    why = "it was not given, or did not finish"
    return [Unchecked(name, "its variants", why, required=True) for name in absent]


def _copied(shards: Sequence[_Shard], about: About, run: Run) -> Report:
    """The shards' reports as one, with their logs and packages in the new run."""
    report, count = sum((one.report for one in shards), Report()), shards[0].about.shards
    logs = {v.log: str(shutil.copyfile(v.log, run.new_log(v))) for v in report.variants if v.log}
    variants = (
        replace(
            variant, log=logs.get(variant.log, ""), artifacts=run.keep(variant, variant.artifacts)
        )
        for variant in sorted(report.variants, key=lambda variant: about.chosen.index(variant.id))
    )
    lines = {shard_line(index + 1, count) for index in range(count)}
    if len({one.about.chosen for one in shards}) > 1:
        lines |= {line for line in report.summary if line.startswith((SELECTED, "Looked at "))}
    left_out = distinct(*(one.report.details.get("left_out", ()) for one in shards))
    return replace(
        report,
        findings=tuple(replace(f, file=logs.get(f.file or "", f.file)) for f in report.findings),
        variants=tuple(variants),
        summary=tuple(line for line in report.summary if line not in lines),
        details={**report.details, "left_out": [n for n in left_out if n not in about.chosen]},
    )


def _judged_as_a_whole(report: Report, about: About, shards: Sequence[_Shard]) -> Report:
    """Make the checks that no shard could make alone. They need the recipes."""
    request = Request(
        Path(about.recipes),
        about.backend,
        select=tuple(("id", name) for name in about.chosen),
        channels=about.channels,
        conda_externals=about.conda_externals,
        platforms=about.platforms,
    )
    why = f"{request.recipes} here is not what the shards validated; merge in the same checkout"
    try:
        with make_plan(request) as plan:
            if all(_is_of(plan, one.about) for one in shards):
                final = [gap for gap in report.unchecked if gap not in about.provisional]
                final += [gap for gap in plan.report.unchecked if gap.what == OTHER_PLATFORM]
                gates = Gates(about.against, bool(about.lower_bounds), about.undecided, about.users)
                return judge_together(plan, _placed(report, plan, final), gates)[0]
    except InputError as error:
        why = f"merge needs the recipes: {error}"
    # Without anything left over, the shards' own checks were the whole of it.
    needed = bool(about.provisional or about.against)
    return report + Report.of([Unchecked("the variants", "their checks as a set", why, needed)])


def _is_of(plan: Plan, part: About) -> bool:
    """Whether a shard or job was made from the recipes as they are here."""
    is_shard = bool(part.shard)
    same_files = part.recipe_files in (None, recipes_digest(plan, is_shard))
    return same_files and plan_digest(plan, part.chosen, is_shard) == part.plan


def _placed(report: Report, plan: Plan, unchecked: Sequence[Unchecked]) -> Report:
    """A run of format 1 need not name its variants' platform."""
    platforms = {variant.id: variant.platform for variant in plan.matrix}
    variants = tuple(replace(v, platform=platforms[v.id]) for v in report.variants)
    return replace(report, variants=variants, unchecked=tuple(unchecked))
