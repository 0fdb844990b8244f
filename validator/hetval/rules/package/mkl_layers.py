"""`integer-width`, where both of MKL's interface layers are loaded."""

import re
from collections.abc import Iterator

from hetval.analysis.loading.mixes import Rivals, mixes, who_needs
from hetval.model.report import Finding
from hetval.model.rule import Fault
from hetval.model.scene import Process, Scene
from hetval.rules.symbols.integer_width import INTEGER_WIDTH


def check(scene: Scene) -> Iterator[Fault]:
    """Compare the interface layers of each process."""

    def describe(process: Process, rivals: Rivals) -> Finding:
        return INTEGER_WIDTH.finding(
            scene.subject(process.root),
            "both of MKL's interface layers, LP64 and ILP64, are loaded: the first takes every "
            "call, so the other side's integers are misread",
            evidence=who_needs(scene, rivals),
            fix="Link everything with -lmkl_intel_lp64, or everything with -lmkl_intel_ilp64.",
        )

    return mixes(scene, _width, describe)


def _width(needed: str, _: str) -> str | None:
    match = re.search(r"(?:^|/)libmkl_(?:intel|gf)_(i?lp64)(\.so[.\d]*|[.\d]*\.dylib)$", needed)
    return match[1] if match else None
