"""A run folder: report.json, packages/ID/ and logs/ID.log. It can be moved or zipped."""

import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from hetval import ecosystems, stored
from hetval.errors import InputError
from hetval.files import RUN_MARKER, replacing, sha256_file, write_json
from hetval.knowledge.gpus import arch_named, names_of
from hetval.logins import redacted
from hetval.model.report import Report, Unchecked
from hetval.model.variant import Artifact, Variant
from hetval.policy import Waiver
from hetval.report.json import from_data, to_data

FORMAT = 1
REPORT = "report.json"

MOST_SHARDS = 9999


@dataclass(frozen=True, kw_only=True)
class About:
    """The report's `run` key: what `merge` and `publish` need to know of a finished run."""

    backend: str
    recipes: str
    channels: tuple[str, ...]
    conda_externals: bool
    against: str | None
    lower_bounds: bool | None = None
    matrix: int  # how many variants there are, chosen or not
    chosen: tuple[str, ...]  # by all shards together
    plan: str  # a digest of the chosen variants' pins
    recipe_files: str | None = None  # a digest of the recipes' folders
    shard: tuple[int, int] | None  # (I, N)
    provisional: tuple[Unchecked, ...]  # what `merge` may settle
    waivers: Mapping[str, tuple[Waiver, ...]]  # by package
    platforms: tuple[str, ...] = ()
    siblings: tuple[str, ...] | None = None  # chosen by this command for every config
    undecided: tuple[str, ...] = ()  # see `Gates`
    users: tuple[str, ...] = ()  # likewise

    @property
    def shards(self) -> int:
        """How many make the whole run."""
        return self.shard[1] if self.shard else 1

    def as_report(self) -> Report:
        """To add to the run's report."""
        return Report(details={"run": asdict(self)})


def about_run(report: Report) -> About | None:
    """What a run says of itself, if it finished."""
    return stored.typed(report.details["run"], About) if "run" in report.details else None


class Run:
    """The folder of one run."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Take the folder. Until `save`, it holds an incomplete run, whatever it held before."""
        if self.folder.exists() and any(self.folder.iterdir()) and not self._is_run():
            raise InputError(f"{self.folder} holds other files; give --out a new or empty folder")
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / RUN_MARKER).touch()
        (self.folder / ".gitignore").write_text("*\n")
        try:
            lock = FileLock(self.folder / ".lock").acquire(blocking=False)
        except Timeout:
            raise InputError(f"another run is writing {self.folder}; give --out another") from None
        with lock:
            why = "it is still going, or was interrupted; running it again resumes it"
            self.save(Report.incomplete("the run", "its variants", why))
            yield

    def new_log(self, variant: Variant) -> Path:
        """The variant's log, empty."""
        log = self.folder / "logs" / f"{variant.id}.log"
        log.parent.mkdir(exist_ok=True)
        log.write_bytes(b"")
        return log

    def keep(self, variant: Variant, artifacts: Sequence[Artifact]) -> tuple[Artifact, ...]:
        """Copy a variant's files into the run."""
        kept = []
        for artifact in artifacts:
            file = self.folder / "packages" / variant.id / Path(artifact.path).name
            if not file.exists() or sha256_file(file) != artifact.sha256:
                with replacing(file) as partial:
                    shutil.copyfile(artifact.path, partial)
            kept.append(replace(artifact, path=str(file)))
        return tuple(kept)

    def save(self, report: Report) -> None:
        """Write the report, with paths that hold wherever the folder goes."""
        stored = nearby(_with_paths(report, lambda path: str(Path(path).relative_to(self.folder))))
        write_json(self.folder / REPORT, redacted(to_data(stored)) | {"run_format": FORMAT})

    def tidy(self, report: Report) -> None:
        """Remove the packages and logs that an earlier run left and this one doesn't list."""
        listed = {variant.log for variant in report.variants}
        listed.update(a.path for variant in report.variants for a in variant.artifacts)
        for file in [*self.folder.glob("logs/*.log"), *self.folder.glob("packages/*/*")]:
            if str(file) not in listed:
                file.unlink()
        for folder in self.folder.glob("packages/*"):
            if not any(folder.iterdir()):
                folder.rmdir()

    def load(self) -> Report:
        """The saved report. Its paths lie inside the folder, whoever wrote it."""
        file = self.folder / REPORT
        if not file.is_file():
            raise InputError(
                f"{self.folder} is not a run: it has no {REPORT} from `hetval validate`"
            )
        try:
            data = stored.load(file, dict[str, Any])
            if type(version := data.pop("run_format", None)) is not int:
                raise ValueError("it has no 'run_format'")
            if version > FORMAT:
                raise InputError(f"{file} is in run format {version}; upgrade hetval to read it")
            return _with_paths(_sound(from_data(data)), self._inside)
        except (ValueError, RuntimeError) as error:
            raise InputError(f"{file} is damaged ({error}); run `hetval validate` again") from error

    def _inside(self, path: str) -> str:
        file = (self.folder / path).resolve()
        if not file.is_relative_to(self.folder):
            raise InputError(f"{self.folder / REPORT} names a file outside the run: {path}")
        return str(file)

    def _is_run(self) -> bool:
        """Archivers drop hidden files, so a run without its marker is known by its report."""
        if (self.folder / RUN_MARKER).exists():
            return True
        return (self.folder / REPORT).is_file() and b'"run_format"' in (
            self.folder / REPORT
        ).read_bytes()


def _sound(report: Report) -> Report:
    """The report, if every reader can rely on it. It may come from a stranger's pull request."""
    ids = [variant.id for variant in report.variants]
    if len(set(ids)) < len(ids) or not all(re.fullmatch(r"(?!\.+$)[^/\0]+", name) for name in ids):
        raise ValueError("a variant's id is repeated, or is no file name")
    if not all(0 <= variant.seconds < 1e9 for variant in report.variants):
        raise ValueError("a variant's time is no time")
    for binary in report.examined:
        names_of(map(arch_named, binary.gpu_code))
    if about := about_run(report):
        index, count = about.shard or (1, 1)
        if not (1 <= index <= count <= MOST_SHARDS and set(ids) <= set(about.chosen)):
            raise ValueError("its variants or its shard don't fit its plan")
        if about.backend not in ecosystems.names():
            raise ValueError(f"'backend' can't be {about.backend!r:.40}")
    return report


def _with_paths(report: Report, change: Callable[[str], str]) -> Report:
    """Change the path of every package and log, also where a finding points into a log."""
    logs = {variant.log for variant in report.variants if variant.log}
    findings = (
        replace(f, file=change(f.file)) if f.file and f.file in logs else f for f in report.findings
    )
    variants = (
        replace(
            variant,
            log=variant.log and change(variant.log),
            artifacts=tuple(replace(one, path=change(one.path)) for one in variant.artifacts),
        )
        for variant in report.variants
    )
    return replace(report, findings=tuple(findings), variants=tuple(variants))


def nearby(report: Report) -> Report:
    """Name the files to look at from the working folder, where they lie below it."""
    findings = (replace(f, file=f.file and _near(f.file)) for f in report.findings)
    variants = (replace(v, recipe=_near(v.recipe)) for v in report.variants)
    return replace(report, findings=tuple(findings), variants=tuple(variants))


def _near(path: str) -> str:
    file = Path(path)
    return str(file.relative_to(Path.cwd())) if file.is_relative_to(Path.cwd()) else path


def verify(artifacts: Iterable[Artifact]) -> None:
    """Refuse a file that is not, byte for byte, the one that was checked."""
    for artifact in artifacts:
        file = Path(artifact.path)
        if not file.is_file() or sha256_file(file) != artifact.sha256:
            state = "has changed" if file.is_file() else "has gone"
            raise InputError(f"{file} {state} since it was checked; run `hetval validate` again")
