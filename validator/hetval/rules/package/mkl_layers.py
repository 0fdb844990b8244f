"""`integer-width`, where both of MKL's interface layers are loaded."""

import re
from collections.abc import Iterator
from dataclasses import replace

from hetval.analysis.loading.mixes import Rivals, mixes, who_needs
from hetval.analysis.symbols.evidence import Link
from hetval.model.report import Finding
from hetval.model.scene import Process, Scene
from hetval.rules.symbols.integer_width import mixed_layers


def check(scene: Scene) -> Iterator[Finding]:
    """Compare the interface layers of each process."""

    def describe(process: Process, rivals: Rivals) -> Finding:
        loads = tuple(link.name for link in rivals.values())
        finding = mixed_layers(Link(scene.subject(process.root), scene.target.packager, loads))
        assert finding
        return replace(finding, evidence=tuple(who_needs(scene, rivals)))

    return mixes(scene, _width, describe)


def _width(needed: str, _: str) -> str | None:
    match = re.search(r"(?:^|/)libmkl_(?:intel|gf)_(i?lp64)(\.so[.\d]*|[.\d]*\.dylib)$", needed)
    return match[1] if match else None
