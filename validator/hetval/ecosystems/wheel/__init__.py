"""Wheels: files, requirements and virtual environments. uv resolves and installs them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from hetval.ecosystems.base import Ecosystem
from hetval.ecosystems.wheel import folders
from hetval.ecosystems.wheel.packager import INSTALLED
from hetval.model.report import Report
from hetval.model.target import Target

if TYPE_CHECKING:
    from hetval.model.release import Succession


class Wheels(Ecosystem):
    """See `Ecosystem`. All that needs `packaging` or uv is imported late."""

    packager = INSTALLED
    scheme = folders.SCHEME

    def installed_in(self, root: Path, label: str) -> Target | None:
        if not (sites := folders.sites_of(root)):
            return None
        from hetval.ecosystems.wheel.environment import environment_target

        return environment_target(root, sites, label)

    def with_own_packages(self, target: Target) -> Target:
        if not (records := folders.foreign_records(target)):
            return target
        from hetval.ecosystems.wheel.environment import with_guests

        return with_guests(target, records)

    def environment_around(self, folder: Path) -> Callable[[], Iterable[str]] | None:
        return folders.environment_around(folder)

    def claims(self, text: str) -> bool:
        if os.path.isdir(text):
            return bool(folders.wheels_in(Path(text)))
        file, _ = folders.file_and_extras(text)
        return folders.is_requirement(text) or (folders.is_wheel(file) and os.path.isfile(file))

    def packages_in(self, folder: Path) -> tuple[list[Path], list[Path]]:
        return folders.wheels_under(folder)

    def install_among(
        self,
        text: str,
        others: Sequence[str],
        channels: Sequence[str],
        platform: str | None,
        partial: bool,
    ) -> AbstractContextManager[Target]:
        from hetval.ecosystems.wheel.targets import wheel_target

        return wheel_target(text, others, platform, partial)

    def unpack(
        self, text: str, platform: str | None = None, others: Sequence[str] = ()
    ) -> AbstractContextManager[Target | None]:
        from hetval.ecosystems.wheel.targets import unpacked_target

        return unpacked_target(text, others, platform)

    def lower_bounds(self, target: Target, channels: Sequence[str]) -> Report:
        from hetval.ecosystems.wheel.lower_bounds import check_lower_bounds

        if not target.package:
            return super().lower_bounds(target, channels)
        return check_lower_bounds(target, target.package)

    def history(
        self, spec: str, channels: Sequence[str], platform: str | None, releases: int
    ) -> tuple[list[Succession], Report]:
        from hetval.ecosystems.wheel.history import walk

        return walk(spec, platform, releases)

    def pin_advice(self, history: Sequence[Succession], parts: int) -> Report:
        from hetval.ecosystems.wheel.history import advise

        return advise(history, parts)


ECOSYSTEM = Wheels()
