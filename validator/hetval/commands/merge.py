"""`hetval merge`: one run from its shards."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from hetval.commands.validate import plan_digest, shard_line
from hetval.errors import InputError
from hetval.findings.grouping import grouped
from hetval.model.report import Report, Unchecked
from hetval.model.variant import Variant
from hetval.runs.folder import REPORT, Run, nearby, verify
from hetval.runs.plan import make_plan
from hetval.runs.request import Request
from hetval.runs.together import Gates, judge_together


def merge(folders: Sequence[Path], out: Path) -> Report:
    """Join the shards into `out`. A shard that is missing or unfinished makes it incomplete."""
    run = Run(out)
    if run.folder in (folder.resolve() for folder in folders):
        raise InputError("--out must not be one of the shards")
    loaded = [(folder, _load(folder)) for folder in dict.fromkeys(map(Path.resolve, folders))]
    shards = _of_one_run([(folder, one) for folder, one in loaded if "run" in one.details])
    unfinished = sum((one for _, one in loaded if "run" not in one.details), Report())
    if not shards:
        if not any((folder / REPORT).exists() for folder in folders):
            raise InputError(f"none of these is a run: it takes a {REPORT} from `hetval validate`")
        with run.writing():
            run.save(unfinished)
        return unfinished
    verify(artifact for one in shards for variant in one.variants for artifact in variant.artifacts)
    about: dict[str, Any] = shards[0].details["run"]
    count = about["shard"][1] if about["shard"] else 1
    with run.writing():
        report = sum(shards, Report())
        order = {name: place for place, name in enumerate(about["chosen"])}
        variants = sorted(report.variants, key=lambda variant: order[variant.id])
        copies = [_copied(variant, run) for variant in variants]
        logs = {old.log: new.log for old, new in zip(variants, copies, strict=True) if old.log}
        lines = {shard_line(index, count) for index in range(1, count + 1)}
        report = replace(
            report,
            findings=tuple(
                replace(f, file=logs.get(f.file or "", f.file)) for f in report.findings
            ),
            variants=tuple(copies),
            summary=tuple(line for line in report.summary if line not in lines),
        )
        have = {one.details["run"]["shard"][0] for one in shards if one.details["run"]["shard"]}
        missing = [index for index in range(1, count + 1) if index not in have and about["shard"]]
        if missing:
            why = "it was not given, or did not finish"
            report += unfinished + Report.of(
                Unchecked(f"shard {i}/{count}", "its variants", why, True) for i in missing
            )
        elif count > 1 and about["chosen"]:
            provisional = [item for one in shards for item in one.details["run"]["provisional"]]
            report = _judged_as_a_whole(report, about, provisional)
        report = grouped(report) + Report(
            details={"run": about | {"shard": None, "provisional": [], "recipe_files": None}}
        )
        run.save(report)
        run.tidy(report)
    return nearby(report) + Report(summary=(f"The run is in {out}.",))


def _load(folder: Path) -> Report:
    """The shard. For one that did not finish, only the reason."""
    if not (folder / REPORT).exists():
        return Report.of([Unchecked(str(folder), "its variants", "it holds no run", True)])
    report = Run(folder).load()
    if "run" in report.details:
        return report
    why = report.unchecked[0].why if report.unchecked else "it did not finish"
    return Report.of([Unchecked(str(folder), "its variants", why, True)])


def _of_one_run(shards: Sequence[tuple[Path, Report]]) -> list[Report]:
    def identity(report: Report) -> tuple[object, ...]:
        about = report.details["run"]
        same = ("plan", "recipe_files", "chosen", "channels", "against", "lower_bounds")
        return *map(about.get, same), about["shard"] and about["shard"][1]

    seen: dict[str, Path] = {}
    for folder, report in shards:
        if identity(report) != identity(shards[0][1]):
            raise InputError(
                f"{folder} and {shards[0][0]} are not shards of one run: their recipes or "
                "options differ"
            )
        if (first := seen.setdefault(str(report.details["run"]["shard"]), folder)) != folder:
            raise InputError(f"{folder} and {first} are the same shard")
    return [report for _, report in shards]


def _copied(variant: Variant, run: Run) -> Variant:
    log = variant.log and str(shutil.copyfile(variant.log, run.new_log(variant)))
    return replace(variant, log=log, artifacts=run.keep(variant, variant.artifacts))


def _judged_as_a_whole(report: Report, about: dict[str, Any], provisional: list[object]) -> Report:
    """Make the checks that no shard could make alone. They need the recipes."""
    request = Request(
        Path(about["recipes"]),
        about["backend"],
        select=tuple(("id", name) for name in about["chosen"]),
        channels=tuple(about["channels"]),
        conda_externals=about["conda_externals"],
    )
    why = f"{request.recipes} here is not what the shards validated; merge in the same checkout"
    try:
        with make_plan(request) as plan:
            if plan_digest(plan) == about["plan"]:
                settled = tuple(
                    item for item in report.unchecked if asdict(item) not in provisional
                )
                return judge_together(
                    plan,
                    replace(report, unchecked=settled),
                    Gates(about["against"], bool(about.get("lower_bounds"))),
                )[0]
    except InputError as error:
        why = f"merge needs the recipes: {error}"
    # Without anything left over, the shards' own checks were the whole of it.
    needed = bool(provisional or about["against"])
    return report + Report.of([Unchecked("the variants", "their checks as a set", why, needed)])
