"""`same-abi`: each variant of a package against the plainest one, both ways."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from hetval.ecosystems.base import SAME_ABI
from hetval.errors import InputError, UnavailableError
from hetval.model.report import Report
from hetval.model.variant import Variant
from hetval.rules.release.gate import unlike_variant

Side = TypeVar("Side")


def hold_to_one_abi(
    name: str, built: Sequence[tuple[Variant, Side]], compare: Callable[[Side, Side], Report]
) -> Report:
    """Whether any of these builds can stand in for any other."""
    (plain, reference), *others = sorted(built, key=lambda item: _plainest_first(item[0]))
    report = Report()
    for variant, side in others:
        try:
            forward, backward = compare(reference, side), compare(side, reference)
        except (UnavailableError, InputError) as error:
            report += Report.incomplete(name, SAME_ABI, error)
            continue
        findings = tuple(unlike_variant(plain, variant, forward, backward))
        report += Report(findings, forward.unchecked)
        report += Report(excused=forward.excused + backward.excused).in_variant(variant.id)
    if others:
        report += Report.saying(f"Compared the ABI of {name} in {len(built)} variants.")
    return report


def _plainest_first(variant: Variant) -> tuple[bool, bool, bool, str]:
    return variant.cuda != "none", variant.compiler != "gcc", variant.mpi != "none", variant.id
