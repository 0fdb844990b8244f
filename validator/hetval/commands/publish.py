"""`hetval publish`: hand on what a passing run checked, and nothing else."""

import shlex
import shutil
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from hetval import ecosystems
from hetval.commands import Location, Paths, command, texts
from hetval.ecosystems.base import LAST_ABI
from hetval.errors import InputError, ToolError
from hetval.files import as_open_as, needing_space, publishing_to
from hetval.findings.ledger import across_variants
from hetval.findings.waivers import waive
from hetval.groups import distinct, group
from hetval.model.report import Report, Unchecked
from hetval.model.variant import Artifact, Variant, distinct_artifacts
from hetval.policy import Policy
from hetval.processes import interruptible, last_lines, run_logged
from hetval.report.digest import count
from hetval.runs.folder import About, Run, about_run, verify

UPLOAD_MINUTES = 60


@command
@interruptible()
@needing_space()
def publish(
    run: Location,
    *,
    to: Location | None = None,
    upload_with: str | None = None,
    dry_run: bool = False,
    sign: bool | str = False,
    channels: Paths = (),
) -> Report:
    """Publish a passing run `to` a folder, or through the team's own uploader.

    `sign` names a key, or is true for the only one that the packager has. A run keeps no
    login, so `channels` may give its channels' again.
    """
    texts(channels)
    if sign and to is None:
        raise InputError("--sign needs --to; an uploader does its own signing")
    if (to is None) == (upload_with is None):
        raise InputError("give one of --to and --upload-with")
    uploader = _uploader(upload_with) if upload_with is not None else []
    saved = Run(Path(run)).load()
    about = about_run(saved)
    if (refusal := _refusal(saved, about)).verdict != "pass" or not about:
        return refusal + Report.saying(f"Nothing was published: {run} is not a passing run.")
    artifacts = distinct_artifacts(saved.variants)  # needs come before their dependants
    verify(artifacts)

    folder = None if to is None else Path(to)
    ecosystem = ecosystems.named(about.backend)
    if sign:
        ecosystem = ecosystem.signing(None if sign is True else sign)
    # Compared outside the lock, two runs that conflict with each other would both pass.
    with publishing_to(folder) if folder and not dry_run else nullcontext():
        gate = _release_gate(saved.variants, about, folder)
        if gate.verdict != "pass":
            return gate + Report(variants=saved.variants, summary=("Nothing was published.",))
        if folder:
            with as_open_as(folder):
                report = ecosystem.publish(artifacts, folder, dry_run=dry_run)
        else:
            report = _upload(artifacts, uploader, dry_run)
    if report.verdict == "fail":
        return report + Report.saying("Nothing was published.")
    counts = sum(bool(variant.artifacts) for variant in saved.variants), about.matrix
    return gate + report + _account(report, *counts, str(folder or uploader[0]), dry_run)


def _release_gate(variants: Sequence[Variant], about: About, to: Path | None) -> Report:
    """The run against what the destination holds now, with the waivers that it was made with."""
    ecosystem, names = ecosystems.named(about.backend), distinct(v.package for v in variants)
    if to is None:
        why = "an uploader's destination can't be seen from here; use `validate --against`"
        return Report.of(Unchecked(name, LAST_ABI, why) for name in names if not about.against)
    whole, report = set(names if len(variants) == about.matrix else ()), Report()
    for same in group((v for v in variants if v.artifacts), lambda v: v.platform).values():
        report += ecosystem.check_release(same, str(to.absolute()), about.channels, whole)
    policies = {v.id: Policy(waivers=about.waivers.get(v.package, ())) for v in variants}
    return across_variants(waive(report, policies, variants))


def _refusal(run: Report, about: About | None) -> Report:
    """The run's errors, and whatever keeps it from being whole."""
    gaps = [item for item in run.unchecked if item.required]
    if not (run.errors or gaps):
        # One that is only `resolved` is of a platform that has no packages here.
        passed = {v.id for v in run.variants if v.status in ("passed", "resolved")}
        if not about or about.shards > 1:
            gaps.append(Unchecked("the run", "the other shards", "`hetval merge` them first", True))
        elif absent := [name for name in about.chosen if name not in passed]:
            gaps += [Unchecked(name, "the variant", "it did not pass", True) for name in absent]
    return Report(run.errors, tuple(gaps), variants=run.variants)


def _uploader(text: str) -> list[str]:
    try:
        uploader = shlex.split(text)
    except ValueError as error:
        raise InputError(f"--upload-with: {error}") from error
    if not any("{}" in word for word in uploader[1:]):
        raise InputError("--upload-with needs {} where the file goes, as in 'anaconda upload {}'")
    if not shutil.which(uploader[0]):
        raise InputError(f"--upload-with: there is no program {uploader[0]!r}")
    return uploader


def _upload(artifacts: Sequence[Artifact], uploader: Sequence[str], dry_run: bool) -> Report:
    """Stop at the first failure, so that no package goes out without what it needs."""
    names = [Path(artifact.path).name for artifact in artifacts]
    for done, artifact in enumerate(() if dry_run else artifacts):
        with TemporaryDirectory(prefix="hetval-") as scratch:
            # The uploader gets a private copy, which nothing can change after it is verified.
            copy, log = shutil.copy(artifact.path, scratch), Path(scratch, "log")
            verify([replace(artifact, path=copy)])
            try:
                words = [word.replace("{}", copy) for word in uploader]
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


def _account(report: Report, part: int, whole: int, destination: str, dry_run: bool) -> Report:
    lines = []
    if (names := report.details.get("published")) is not None:
        verb = "Would publish" if dry_run else "Published"
        lines = [
            f"{verb} {count(len(names), 'file')} to {destination}.",
            *(f"  {n}" for n in names),
        ]
    if present := report.details.get("already_there"):
        lines.append(f"Already there, with the same bytes: {count(len(present), 'file')}.")
    if part < whole:
        lines.append(f"This is a selection: {part} of the matrix's {whole} variants.")
    return Report(summary=tuple(lines), details={"dry_run": dry_run, "partial": part < whole})
