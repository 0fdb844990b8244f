"""conda: packages, environments and channels, built by conda-build or rattler-build."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence, Set
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from hetval.ecosystems.base import Ecosystem
from hetval.ecosystems.conda import prefix
from hetval.ecosystems.conda.packager import META_YAML, RECIPE_YAML
from hetval.errors import InputError
from hetval.files import files_under, paths_in
from hetval.model.packager import Packager
from hetval.model.report import Report
from hetval.model.target import Target
from hetval.model.variant import Artifact, Variant

if TYPE_CHECKING:
    from hetval.ecosystems.backend import Backend
    from hetval.ecosystems.users import Channel
    from hetval.model.abi import Snapshot
    from hetval.model.release import Succession
    from hetval.model.request import Request
    from hetval.rules.matrix.drift import Pinned

_SUFFIXES = (".conda", ".tar.bz2")
_FILE_SUFFIXES = (".so", ".a", ".o", ".dylib", ".whl", *_SUFFIXES)


class Conda(Ecosystem):
    """See `Ecosystem`. rattler is slow to import, so all that needs it is imported late."""

    packager = META_YAML
    matrix_files = ("conda_build_config.yaml", "variants.yaml")

    def packager_near(self, folders: Iterable[Path]) -> Packager:
        files = (up / name for up in folders for name in ("recipe.yaml", "recipe/recipe.yaml"))
        return RECIPE_YAML if any(map(os.path.isfile, files)) else META_YAML

    def installed_in(self, root: Path, label: str) -> Target | None:
        if not (root / prefix.META).is_dir():
            return None
        files = paths_in(root, files_under(root, prefix.NOT_INSTALLED))
        return Target(label, META_YAML, root, files, prefix.read_packages(root))

    def environment_around(self, folder: Path) -> Callable[[], Iterable[str]] | None:
        for root in (folder, *folder.parents[:-1]):
            if (root / prefix.META).is_dir():
                return lambda: sorted(
                    f"{root}/{n}" for n in files_under(root, prefix.NOT_INSTALLED)
                )
        return None

    def claims(self, text: str) -> bool:
        """A mistyped path must not be looked up in a channel."""
        if os.path.lexists(text):
            return os.path.isfile(text) and text.lower().endswith(_SUFFIXES)
        name = text.rpartition("::")[2]
        is_path = "/" in name or name.startswith((".", "~")) or name.endswith(_FILE_SUFFIXES)
        return bool(text.strip()) and not is_path and ".so." not in name

    def install(
        self, text: str, channels: Sequence[str], platform: str | None, partial: bool
    ) -> AbstractContextManager[Target]:
        return self.install_among(text, (), channels, platform, partial)

    def packages_in(self, folder: Path) -> tuple[list[Path], list[Path]]:
        from hetval.ecosystems.conda.folders import packages_under

        return packages_under(folder)

    def install_among(
        self,
        text: str,
        others: Sequence[str],
        channels: Sequence[str],
        platform: str | None,
        partial: bool,
    ) -> AbstractContextManager[Target]:
        from hetval.ecosystems.conda.targets import package_target

        beside = [Path(one) for one in others if os.path.isfile(one) and one.endswith(_SUFFIXES)]
        return package_target(text, channels, platform, partial, beside)

    def unpack(
        self, text: str, platform: str | None = None, others: Sequence[str] = ()
    ) -> AbstractContextManager[Target | None]:
        from hetval.ecosystems.conda.targets import unpacked_target

        return unpacked_target(Path(text)) if os.path.isfile(text) else nullcontext()

    def lower_bounds(self, target: Target, channels: Sequence[str]) -> Report:
        from hetval.ecosystems.conda.lower_bounds import check_lower_bounds

        if not target.package:
            return super().lower_bounds(target, channels)
        return check_lower_bounds(target, target.package.name, channels)

    def history(
        self, spec: str, channels: Sequence[str], platform: str | None, releases: int
    ) -> tuple[list[Succession], Report]:
        from hetval.ecosystems.conda.history import walk

        return walk(spec, channels, platform, releases)

    def channel(self, text: str, channels: Sequence[str], platform: str | None) -> Channel | None:
        """A bare name is a package's, unless it is a channel in use or ends in `::`."""
        if os.path.lexists(text):
            is_channel = os.path.isdir(text) and any(Path(text).glob("*/repodata.json*"))
            text = os.path.abspath(text)
        else:
            from hetval.ecosystems.conda.condarc import CONDA_FORGE, default_channels

            is_url = "://" in text and "::" not in text and not text.endswith(_SUFFIXES)
            known = (*channels, *default_channels(), CONDA_FORGE)
            is_channel = is_url or text.endswith("::") or text in known
        if not is_channel:
            return None
        from hetval.ecosystems.conda.dependants import Dependants
        from hetval.ecosystems.conda.solver import PLATFORM

        return Dependants(text.removesuffix("::"), platform or PLATFORM)

    def pin_advice(self, history: Sequence[Succession], parts: int) -> Report:
        from hetval.ecosystems.conda.pin_advice import advise

        return advise(history, parts)

    def backend(self, request: Request) -> Backend:
        from hetval.ecosystems.conda.backend import CondaBackend

        if request.conda_externals:
            raise InputError("--conda-externals needs --backend spack")
        if request.build_tests:
            raise InputError("--test needs --backend spack")
        return CondaBackend(request)

    def pins(self, folder: Path) -> Iterable[Pinned]:
        from hetval.ecosystems.conda.pins import pinned_in

        return pinned_in(folder)

    def check_release(
        self,
        variants: Sequence[Variant],
        against: str,
        channels: Sequence[str],
        whole: Set[str],
        matrix: Sequence[Variant] = (),
    ) -> Report:
        from hetval.ecosystems.conda.release import check_release

        return check_release(variants, against, channels, whole, matrix)

    def last_and_new(
        self,
        variants: Sequence[Variant],
        against: str,
        channels: Sequence[str],
        matrix: Sequence[Variant] = (),
    ) -> Iterable[tuple[Variant, Snapshot, Snapshot]]:
        from hetval.ecosystems.conda.release import last_and_new

        return last_and_new(variants, against, channels, matrix)

    def publish(self, artifacts: Sequence[Artifact], to: Path, *, dry_run: bool) -> Report:
        from hetval.ecosystems.conda.channel import publish

        return publish(artifacts, to, dry_run=dry_run)


ECOSYSTEM = Conda()
