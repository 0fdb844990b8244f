"""A run folder: report.json, packages/ID/ and logs/ID.log. It can be moved or zipped."""

import json
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict

from filelock import FileLock, Timeout

from hetval.errors import InputError
from hetval.files import RUN_MARKER, replacing, sha256_file, write_json
from hetval.model.report import Report, Unchecked
from hetval.model.variant import Artifact, Variant
from hetval.policy import Waiver
from hetval.report.json import from_data, to_data
from hetval.runs.shapes import require

FORMAT = 1
REPORT = "report.json"
_MOST_BYTES = 128 << 20

MOST_SHARDS = 9999


class About(TypedDict):
    """The report's `run` key: what `merge` and `publish` need to know of a finished run."""

    backend: Literal["conda", "spack"]
    recipes: str
    channels: list[str]
    conda_externals: bool
    against: str | None
    lower_bounds: NotRequired[bool | None]
    matrix: int  # how many variants there are, chosen or not
    chosen: list[str]  # by all shards together
    plan: str  # a digest of the chosen variants' pins
    recipe_files: NotRequired[str | None]  # a shard's digest of the recipes' folders
    shard: list[int] | None  # [I, N]
    provisional: list[Any]  # the unchecked items that `merge` may settle
    waivers: Mapping[str, list[Any]]  # by package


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
            self.save(Report.of([Unchecked("the run", "its variants", why, required=True)]))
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
        write_json(self.folder / REPORT, to_data(stored) | {"run_format": FORMAT})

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
        if file.stat().st_size > _MOST_BYTES:
            raise InputError(f"{file} is larger than the limit of {_MOST_BYTES >> 20} MiB")
        try:
            data = json.loads(file.read_bytes())
            if (version := data.pop("run_format")) > FORMAT:
                raise InputError(f"{file} is in run format {version}; upgrade hetval to read it")
            return _with_paths(_sound(from_data(data)), self._inside)
        except (ValueError, TypeError, KeyError, AttributeError, RuntimeError) as error:
            why = f"it has no {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{file} is damaged ({why}); run `hetval validate` again") from error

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
    require(report, Report, "report")
    ids = [variant.id for variant in report.variants]
    if len(set(ids)) < len(ids) or not all(re.fullmatch(r"(?!\.+$)[^/\0]+", name) for name in ids):
        raise ValueError("a variant's id is repeated, or is no file name")
    if not all(0 <= variant.seconds < 1e9 for variant in report.variants):
        raise ValueError("a variant's time is no time")
    if "run" in report.details:
        about = report.details["run"]
        require(about, About, "run")
        if missing := About.__required_keys__ - about.keys():
            raise KeyError(min(missing))
        index, count = about["shard"] or (1, 1)
        if not (1 <= index <= count <= MOST_SHARDS and set(ids) <= set(about["chosen"])):
            raise ValueError("its variants or its shard don't fit its plan")
        for waivers in about["waivers"].values():
            require([Waiver(**waiver) for waiver in waivers], list[Waiver], "waivers")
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
