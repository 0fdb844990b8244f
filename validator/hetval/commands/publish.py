"""`hetval publish`: hand on what a passing run checked, and nothing else."""

import shlex
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from hetval.ecosystems.conda.release import check_release
from hetval.errors import InputError, ToolError
from hetval.findings.waivers import apply_waivers
from hetval.model.report import Report, Unchecked
from hetval.model.variant import Artifact, distinct_artifacts
from hetval.policy import Policy, Waiver
from hetval.processes import last_lines, run_logged
from hetval.report.digest import count
from hetval.runs.folder import Run, verify

UPLOAD_MINUTES = 60


def publish(
    folder: Path, *, to: Path | None = None, upload_with: str | None = None, dry_run: bool = False
) -> Report:
    """Publish a run to a folder, or through the team's own uploader."""
    command = _uploader(upload_with) if upload_with is not None else []
    run = Run(folder).load()
    if (refusal := _refusal(run)).verdict != "pass":
        return refusal + Report(summary=(f"Nothing was published: {folder} is not a passing run.",))
    about = run.details["run"]
    artifacts = distinct_artifacts(run.variants)  # needs come before their dependants
    verify(artifacts)
    gate = _release_gate(run, to)
    if gate.verdict != "pass":
        return gate + Report(variants=run.variants, summary=("Nothing was published.",))
    if to is None:
        report = _upload(artifacts, command, dry_run)
    elif about["backend"] == "spack":
        from hetval.ecosystems.spack import channel as build_cache

        report = build_cache.publish(artifacts, to, dry_run=dry_run)
    else:
        from hetval.ecosystems.conda import channel

        report = channel.publish(artifacts, to, dry_run=dry_run)
    if report.verdict == "fail":
        return report + Report(summary=("Nothing was published.",))
    return gate + report + _account(report, run, str(to or command[0]), dry_run)


def _release_gate(run: Report, to: Path | None) -> Report:
    """The run against what the destination holds now, with the waivers that it was made with."""
    about = run.details["run"]
    if to is None or about["backend"] == "spack":
        why = "only a conda channel's folder is compared here; use `validate --against`"
        names = () if about["against"] else dict.fromkeys(v.package for v in run.variants)
        return Report.of(Unchecked(name, "its ABI against the last release", why) for name in names)
    complete = len(run.variants) == about["matrix"]
    report = check_release(run.variants, str(to.absolute()), about["channels"], complete)
    findings = list(report.findings)
    for package, waivers in about["waivers"].items():
        ids = {variant.id for variant in run.variants if variant.package == package}
        policy = Policy(waivers=tuple(Waiver(**waiver) for waiver in waivers))
        for index, finding in enumerate(findings):
            if not finding.variants or ids.intersection(finding.variants):
                findings[index] = apply_waivers(Report((finding,)), policy).findings[0]
    return replace(report, findings=tuple(findings))


def _refusal(run: Report) -> Report:
    """The run's errors, and whatever keeps it from being whole."""
    errors = [finding for finding in run.findings if finding.severity == "error"]
    gaps = [item for item in run.unchecked if item.required]
    about = run.details.get("run")
    if not (errors or gaps):
        passed = {variant.id for variant in run.variants if variant.status == "passed"}
        if not about or (about["shard"] and about["shard"][1] > 1):
            gaps.append(Unchecked("the run", "the other shards", "`hetval merge` them first", True))
        elif absent := [name for name in about["chosen"] if name not in passed]:
            gaps += [Unchecked(name, "the variant", "it did not pass", True) for name in absent]
    return replace(Report.of([*errors, *gaps]), variants=run.variants)


def _uploader(text: str) -> list[str]:
    try:
        command = shlex.split(text)
    except ValueError as error:
        raise InputError(f"--upload-with: {error}") from error
    if not any("{}" in word for word in command[1:]):
        raise InputError("--upload-with needs {} where the file goes, as in 'anaconda upload {}'")
    if not shutil.which(command[0]):
        raise InputError(f"--upload-with: there is no program {command[0]!r}")
    return command


def _upload(artifacts: Sequence[Artifact], command: Sequence[str], dry_run: bool) -> Report:
    """Stop at the first failure, so that no package goes out without what it needs."""
    names = [Path(artifact.path).name for artifact in artifacts]
    for done, artifact in enumerate(() if dry_run else artifacts):
        with TemporaryDirectory(prefix="hetval-") as scratch:
            # The uploader gets a private copy, which nothing can change after it is verified.
            copy, log = shutil.copy(artifact.path, scratch), Path(scratch, "log")
            verify([replace(artifact, path=copy)])
            try:
                words = [word.replace("{}", copy) for word in command]
                run_logged(words, log, minutes=UPLOAD_MINUTES)
            except ToolError as error:
                reasons = [" ".join([f"{error}:", *last_lines(log, 3)])]
                reasons += ["not tried after that failure"] * len(names[done + 1 :])
                left = zip(names[done:], reasons, strict=True)
                report = Report.of(Unchecked(name, "upload", why, True) for name, why in left)
                return report + Report(
                    details={"published": names[:done], "not_published": names[done:]}
                )
    return Report(details={"published": names, "not_published": []})


def _account(report: Report, run: Report, destination: str, dry_run: bool) -> Report:
    lines = []
    if (names := report.details.get("published")) is not None:
        verb = "Would publish" if dry_run else "Published"
        lines = [
            f"{verb} {count(len(names), 'file')} to {destination}.",
            *(f"  {n}" for n in names),
        ]
    if present := report.details.get("already_there"):
        lines.append(f"Already there, with the same bytes: {count(len(present), 'file')}.")
    whole, part = run.details["run"]["matrix"], len(run.variants)
    if part < whole:
        lines.append(f"This is a selection: {part} of the matrix's {whole} variants.")
    return Report(summary=tuple(lines), details={"dry_run": dry_run, "partial": part < whole})
