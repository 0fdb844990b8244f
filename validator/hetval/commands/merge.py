"""`hetval merge`: one run from its shards."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from hetval.commands import Location, command
from hetval.commands.validate import plan_digest, shard_line
from hetval.errors import InputError
from hetval.files import needing_space
from hetval.findings.ledger import across_variants
from hetval.groups import distinct
from hetval.model.report import Report, Unchecked
from hetval.model.request import Request
from hetval.processes import interruptible
from hetval.runs.folder import REPORT, About, Run, about_run, nearby, verify
from hetval.runs.plan import make_plan
from hetval.runs.together import Gates, judge_together


class _Shard(NamedTuple):
    folder: Path
    report: Report
    about: About


@command
@interruptible()
@needing_space()
def merge(shard: Location, *more: Location, out: Location = "hetval-run") -> Report:
    """Join the shards into `out`. A shard that is missing or unfinished makes it incomplete."""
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
        about, report = shards[0].about, _copied(shards, run)
        if gaps := _missing(shards):
            report += unfinished + Report.of(gaps)
        elif about.shards > 1 and about.chosen:
            provisional = distinct(*(one.about.provisional for one in shards))
            report = _judged_as_a_whole(report, replace(about, provisional=provisional))
        whole = replace(about, shard=None, provisional=(), recipe_files=None)
        report = across_variants(report) + whole.as_report()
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
    identity = attrgetter("plan", "recipe_files", "chosen", "channels", "against", "lower_bounds")
    seen: dict[object, Path] = {}
    for folder, _, about in shards:
        first = shards[0].about
        if (identity(about), about.shards) != (identity(first), first.shards):
            raise InputError(
                f"{folder} and {shards[0].folder} are not shards of one run: their recipes or "
                "options differ"
            )
        if (same := seen.setdefault(about.shard or (1, 1), folder)) != folder:
            raise InputError(f"{folder} and {same} are the same shard")


def _missing(shards: Sequence[_Shard]) -> list[Unchecked]:
    have, count = {one.about.shard or (1, 1) for one in shards}, shards[0].about.shards
    why = "it was not given, or did not finish"
    absent = (index for index in range(1, count + 1) if (index, count) not in have)
    return [Unchecked(f"shard {i}/{count}", "its variants", why, required=True) for i in absent]


def _copied(shards: Sequence[_Shard], run: Run) -> Report:
    """The shards' reports as one, with their logs and packages in the new run."""
    report, about = sum((one.report for one in shards), Report()), shards[0].about
    logs = {v.log: str(shutil.copyfile(v.log, run.new_log(v))) for v in report.variants if v.log}
    variants = (
        replace(
            variant, log=logs.get(variant.log, ""), artifacts=run.keep(variant, variant.artifacts)
        )
        for variant in sorted(report.variants, key=lambda variant: about.chosen.index(variant.id))
    )
    lines = {shard_line(index + 1, about.shards) for index in range(about.shards)}
    return replace(
        report,
        findings=tuple(replace(f, file=logs.get(f.file or "", f.file)) for f in report.findings),
        variants=tuple(variants),
        summary=tuple(line for line in report.summary if line not in lines),
    )


def _judged_as_a_whole(report: Report, about: About) -> Report:
    """Make the checks that no shard could make alone. They need the recipes."""
    request = Request(
        Path(about.recipes),
        about.backend,
        select=tuple(("id", name) for name in about.chosen),
        channels=about.channels,
        conda_externals=about.conda_externals,
    )
    why = f"{request.recipes} here is not what the shards validated; merge in the same checkout"
    try:
        with make_plan(request) as plan:
            if plan_digest(plan) == about.plan:
                final = tuple(gap for gap in report.unchecked if gap not in about.provisional)
                gates = Gates(about.against, bool(about.lower_bounds))
                return judge_together(plan, replace(report, unchecked=final), gates)[0]
    except InputError as error:
        why = f"merge needs the recipes: {error}"
    # Without anything left over, the shards' own checks were the whole of it.
    needed = bool(about.provisional or about.against)
    return report + Report.of([Unchecked("the variants", "their checks as a set", why, needed)])
