"""Finished builds, checks and tests, each kept under a digest of its inputs.

An entry's record is written last, so an interrupted step leaves nothing that counts. An entry
that is damaged counts as absent, and is made again.
"""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from hetval import stored
from hetval.cache import cache_dir
from hetval.errors import InputError
from hetval.files import empty_folder, sha256_file, write_json
from hetval.logins import redacted
from hetval.model.report import Report
from hetval.model.variant import Artifact
from hetval.report.json import from_data, to_data


@dataclass(frozen=True)
class _Record:
    report: dict[str, Any]
    artifacts: list[Artifact]


class Entry:
    """One step's outcome. Hold the variant's lock while using it."""

    def __init__(self, kind: str, key: str) -> None:
        self._folder = cache_dir(kind) / key
        self._record = self._folder / "record.json"
        self._log = self._folder / "log"

    def load(self, log: Path) -> tuple[Report, list[Artifact]] | None:
        """The step's report and files. Its output is appended to `log`."""
        try:
            record = stored.load(self._record, _Record)
            report = from_data(record.report)
            artifacts = [replace(a, path=str(self._folder / a.path)) for a in record.artifacts]
            if set(self._folder.iterdir()) - {self._record, self._log} != {
                Path(one.path) for one in artifacts
            } or any(sha256_file(Path(one.path)) != one.sha256 for one in artifacts):
                return None
            output = self._log.read_bytes()
        except (OSError, ValueError, InputError):
            return None
        with log.open("ab") as file:
            file.write(output)
        return report, artifacts

    def save(self, report: Report, artifacts: Sequence[Artifact], output: bytes) -> list[Artifact]:
        """Keep a step that succeeded. Returns the artifacts at their new place."""
        empty_folder(self._folder)
        self._log.write_bytes(output)
        kept = [replace(one, path=str(shutil.move(one.path, self._folder))) for one in artifacts]
        names = [asdict(replace(one, path=Path(one.path).name)) for one in kept]
        write_json(self._record, {"report": redacted(to_data(report)), "artifacts": names})
        return kept
