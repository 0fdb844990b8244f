"""Spack: prefixes, environments and build caches."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence, Set
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from hetval.ecosystems.base import Ecosystem, Parts
from hetval.ecosystems.spack.folders import LOCK_FILE, SPEC_FILE, contents_of
from hetval.ecosystems.spack.packager import PACKAGE_PY
from hetval.errors import InputError
from hetval.model.report import Report
from hetval.model.target import Claims, Target
from hetval.model.variant import Artifact, Variant

if TYPE_CHECKING:
    from hetval.ecosystems.backend import Backend
    from hetval.ecosystems.spack.channel import Key
    from hetval.model.abi import Snapshot
    from hetval.model.release import Succession
    from hetval.model.request import Request
    from hetval.rules.matrix.drift import Pinned


class Spack(Ecosystem):
    """See `Ecosystem`."""

    packager = PACKAGE_PY
    _key: Key | None = None
    scheme = "spack:"

    def installed_in(self, root: Path, label: str) -> Target | None:
        if not (root / SPEC_FILE).is_file():
            return None
        from hetval.ecosystems.spack.prefix import prefix_target

        target = prefix_target(root)
        return replace(target, label=label, claims=Claims(gpu_archs=target.claims.gpu_archs))

    def claims(self, text: str) -> bool:
        """`spack::zlib` is of a conda channel."""
        if os.path.lexists(text):
            return os.path.isfile(text) and os.path.basename(text).endswith(LOCK_FILE)
        return text.startswith(self.scheme) and not text.startswith(f"{self.scheme}:")

    def parts(self, text: str, channels: Sequence[str]) -> AbstractContextManager[Parts] | None:
        found = contents_of(Path(text).resolve()) if os.path.isdir(text) else None
        is_spacks = found and (any(found[:-1]) or os.path.isfile(f"{text}/{LOCK_FILE}"))
        if not (is_spacks or self.claims(text)):
            return None
        from hetval.ecosystems.spack import names

        if found:
            return names.in_folder(text, found, channels)
        if os.path.isfile(text):
            return names.in_lock_file(Path(text), channels)
        return names.matching(text, text.removeprefix(self.scheme).strip(), channels)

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

    def last_and_new(
        self,
        variants: Sequence[Variant],
        against: str,
        channels: Sequence[str],
        matrix: Sequence[Variant] = (),
    ) -> Iterable[tuple[Variant, Snapshot, Snapshot]]:
        from hetval.ecosystems.spack.release import last_and_new

        return last_and_new(variants, against, matrix)

    def history(
        self, spec: str, channels: Sequence[str], platform: str | None, releases: int
    ) -> tuple[list[Succession], Report]:
        from hetval.ecosystems.spack.history import walk

        if platform:
            raise InputError("--platform is conda's; it can't go with a Spack spec")
        return walk(spec.removeprefix(self.scheme).strip(), channels, releases)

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
