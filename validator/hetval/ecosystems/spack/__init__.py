"""Spack: prefixes, environments and build caches."""

from __future__ import annotations

from collections.abc import Iterable, Sequence, Set
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from hetval.ecosystems.base import Ecosystem
from hetval.ecosystems.spack.packager import PACKAGE_PY
from hetval.errors import InputError
from hetval.model.report import Report
from hetval.model.target import Claims, Target
from hetval.model.variant import Artifact, Variant

if TYPE_CHECKING:
    from hetval.ecosystems.backend import Backend
    from hetval.ecosystems.spack.channel import Key
    from hetval.model.release import Succession
    from hetval.model.request import Request
    from hetval.rules.matrix.drift import Pinned


class Spack(Ecosystem):
    """See `Ecosystem`."""

    packager = PACKAGE_PY
    _key: Key | None = None

    def installed_in(self, root: Path, label: str) -> Target | None:
        if not (root / ".spack" / "spec.json").is_file():
            return None
        from hetval.ecosystems.spack.prefix import prefix_target

        target = prefix_target(root)
        return replace(target, label=label, claims=Claims(gpu_archs=target.claims.gpu_archs))

    def backend(self, request: Request) -> Backend:
        from hetval.ecosystems.spack.backend import SpackBackend

        if request.platforms:
            raise InputError("--platform needs --backend conda; Spack's specs name their target")
        if request.built:
            raise InputError("--built takes conda packages; it can't go with --backend spack")
        if request.channels:
            raise InputError("--channel is conda's; it can't go with --backend spack")
        return SpackBackend(
            request.recipes,
            conda_externals=request.conda_externals,
            build_tests=request.build_tests,
        )

    def pins(self, folder: Path) -> Iterable[Pinned] | None:
        from hetval.ecosystems.spack.manifest import FILE_NAME
        from hetval.ecosystems.spack.pins import pinned_in

        return pinned_in(folder / FILE_NAME) if (folder / FILE_NAME).is_file() else None

    def check_release(
        self,
        variants: Sequence[Variant],
        against: str,
        channels: Sequence[str],
        whole: Set[str],
        matrix: Sequence[Variant] = (),
    ) -> Report:
        from hetval.ecosystems.spack.release import check_release

        return check_release(variants, against, whole, matrix)

    def history(
        self, spec: str, channels: Sequence[str], platform: str | None, releases: int
    ) -> tuple[list[Succession], Report]:
        from hetval.ecosystems.spack.history import walk

        if platform:
            raise InputError("--platform is conda's; it can't go with a Spack spec")
        return walk(spec.removeprefix("spack:"), channels, releases)

    def pin_advice(self, history: Sequence[Succession], parts: int) -> Report:
        from hetval.ecosystems.spack.history import advise

        return advise(history, parts)

    def publish(self, artifacts: Sequence[Artifact], to: Path, *, dry_run: bool) -> Report:
        from hetval.ecosystems.spack.channel import publish

        return publish(artifacts, to, dry_run=dry_run, key=self._key)

    def signing(self, key: str | None) -> Ecosystem:
        from hetval.ecosystems.spack.channel import Key

        signer = Spack()
        signer._key = Key(key)
        return signer


ECOSYSTEM = Spack()
