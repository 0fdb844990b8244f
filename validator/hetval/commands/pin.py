"""`hetval pin`: walk a package's published releases, and see where its ABI broke."""

import sys
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from hetval.ecosystems.conda.axes import spec_name
from hetval.ecosystems.conda.comparisons import Comparer, Side
from hetval.ecosystems.conda.published import Build, Version, release_of, versions_of
from hetval.ecosystems.conda.run_exports import KINDS, exports_of
from hetval.ecosystems.conda.solver import DEFAULT_CHANNELS, PLATFORM, Solver, match_spec
from hetval.errors import InputError, UnavailableError
from hetval.model.abi import LibraryChange
from hetval.model.recipe import Place
from hetval.model.release import Succession
from hetval.model.report import Report, Unchecked
from hetval.report.digest import one_line
from hetval.report.text import table
from hetval.rules.release.pin_history import changed_part, loose_pin, recommended_parts
from hetval.rules.release.pin_too_loose import pin_line

_CAUSE_WIDTH = 64  # of the table in text; JSON has all of it


def recommend_pin(
    spec: str, channels: Sequence[str] = (), platform: str | None = None, releases: int = 12
) -> Report:
    """Compare each of the last `releases` versions with the next, in one variant."""
    solver = Solver(channels or DEFAULT_CHANNELS, platform or PLATFORM)
    versions = versions_of(solver.search(spec))
    if not versions:
        raise InputError(f"the channels have no package {spec!r} for {solver.platform}")
    builds = list(_one_variant(versions))[:releases][::-1]
    report, comparer = Report(), Comparer(solver)
    steps: list[tuple[Succession, Report]] = []
    for before, after in pairwise(builds):
        label = f"{after.name} {before.record.version} to {after.record.version}"
        print(f"Comparing {label}", file=sys.stderr)
        try:
            steps.append(_step(_side(before, solver), _side(after, solver), comparer))
        except (UnavailableError, InputError) as error:
            report += Report.of([Unchecked(label, "its ABI", str(error), required=True)])
    if not any(step.libraries for step, _ in steps):
        why = "no two releases with a shared library could be compared"
        return report + Report.of([Unchecked(spec, "its pin", why, required=True)])
    return report + _account(steps)


def _one_variant(versions: Sequence[Version]) -> Iterator[Build]:
    """Newest first: the build that a solver prefers, then the likest build of each version.

    Only build strings are compared, so that no package is downloaded to choose it.
    """
    chosen = max(versions[-1].builds, key=lambda build: build.record)
    for version in reversed(versions):
        label = chosen.label
        chosen = min(reversed(version.builds), key=lambda build: len(build.label ^ label))
        yield chosen


def _side(build: Build, solver: Solver) -> Side:
    """A package of headers, such as zlib, stands for the library that it exports: libzlib."""
    exports = exports_of(build.record)
    names = {spec_name(spec) for kind in KINDS for spec in exports.get(kind, ())}
    for spec in () if build.name in names else build.record.depends:
        if spec_name(spec) in names:
            found = [r for r in solver.search(spec_name(spec)) if match_spec(spec).matches(r)]
            if same := [record for record in found if record.version == build.record.version]:
                return Side(Build(same[-1]), (build,))
    return Side(build)


def _step(old: Side, new: Side, comparer: Comparer) -> tuple[Succession, Report]:
    comparison = comparer.compare(old, new)
    step = Succession(
        release_of(old.build, old.companions),
        release_of(new.build, new.companions),
        breaking=comparison.change == "breaking",
        libraries=tuple(LibraryChange(**item) for item in comparison.details["libraries"]),
        recipe=Place(),
    )
    return step, comparison


def _account(steps: Sequence[tuple[Succession, Report]]) -> Report:
    history = [step for step, _ in steps if step.libraries]
    newest, parts = history[-1].new, recommended_parts(history)
    line = pin_line(newest.package, parts)
    rows = [_row(step, comparison) for step, comparison in steps]
    cells = [
        [r["old"], r["new"], r["change"], r["compared"], one_line(r["cause"], _CAUSE_WIDTH)]
        for r in rows
    ]
    summary = table([["from", "to", "ABI", "compared", "cause"], *cells]).splitlines()
    summary += ["", f"{newest.version} exports: {', '.join(newest.pins) or 'nothing'}"]
    summary.append(f"Recommended run_exports: {line}")
    if parts and all(changed_part(step) != parts + 1 for step in history):
        summary.append("No step of the largest size that this pin admits was among those compared.")
    gaps = [(step, item) for step, comparison in steps for item in comparison.unchecked]
    unchecked = [item for _, item in gaps if item.what != "types"]
    if untyped := dict.fromkeys(step.new.version for step, item in gaps if item.what == "types"):
        why = (
            f"some symbols of {', '.join(untyped)} have no type in headers or debug information; "
            "`hetval diff` on two releases names them"
        )
        unchecked.append(Unchecked(newest.package, "types", why))
    return Report(
        findings=tuple(filter(None, (loose_pin(*step, line) for step in steps))),
        unchecked=tuple(dict.fromkeys(unchecked)),
        binaries=sum(len(step.libraries) for step in history) + len(history[0].libraries),
        summary=tuple(summary),
        details={"releases": rows, "max_pin": ".".join("x" * parts) or None, "run_exports": line},
    )


def _row(step: Succession, comparison: Report) -> dict[str, Any]:
    breaks = [f.message for f in comparison.findings if f.severity == "error"]
    depths = {library.compared for library in step.libraries}
    more = f" (and {len(breaks) - 1} more)" if breaks[1:] else ""
    return {
        "old": step.old.version,
        "new": step.new.version,
        "builds": [step.old.build, step.new.build],
        "change": comparison.change,
        "compared": next((depth for depth in ("symbols", "types") if depth in depths), "nothing"),
        "cause": breaks[0] + more if breaks else "",
    }
