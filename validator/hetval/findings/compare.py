"""Two releases in, one report out."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

from hetval.analysis.abi.pairing import library_pairs
from hetval.analysis.excuses.private_plugin import as_plugin
from hetval.analysis.symbols.names import bare, demangle, listed
from hetval.errors import InputError
from hetval.findings.ledger import settle
from hetval.groups import distinct
from hetval.model.abi import Library, LibraryChange, Snapshot
from hetval.model.report import Change, Finding, Report, Unchecked
from hetval.model.rule import Fault
from hetval.rules.abi.abi_break import ABI_BREAK, LibraryPair
from hetval.rules.abi.gpu_arch_dropped import dropped_gpus
from hetval.rules.abi.wheel_tags import narrowed_tags


def compare_releases(old: Snapshot, new: Snapshot) -> Report:
    """The findings, the overall change, and each library's under `details["libraries"]`."""
    try:
        return _compare_releases(old, new)
    except RecursionError as error:
        message = f"the types of {old.label} or {new.label} contain themselves, or nest too deeply"
        raise InputError(message) from error


def _compare_releases(old: Snapshot, new: Snapshot) -> Report:
    gpu_findings = list(dropped_gpus(old, new))
    gpus_differ = {code.archs for code in old.gpu_code} != {code.archs for code in new.gpu_code}
    report = Report(
        findings=tuple(gpu_findings),
        unchecked=distinct(old.unchecked, new.unchecked, _left_out(old)),
        binaries=old.binaries + new.binaries,
        change=_change(gpu_findings, gpus_differ),
    )
    libraries, of_plugins = [], list[Fault]()
    for before, after in library_pairs(old, new):
        if before and after:
            part, outcome = _compare(before, after, old, new)
        else:
            part, outcome = _unpaired(before, after)
        # What a plugin needs matters to its users as much as a library's needs do.
        changes = [item for item in part.findings if item.parts or item.severity == "error"]
        if before and before.plugin and changes:
            of_plugins.append(as_plugin(changes))
            needs = tuple(item for item in part.findings if item not in changes)
            part = Report(needs, part.unchecked, change="compatible")
            outcome = replace(outcome, change="compatible", interface_broke=False)
        report += part
        libraries.append(asdict(outcome))
    report += Report.of(narrowed_tags(old, new))
    return report + settle(of_plugins) + Report(details={"libraries": libraries})


def _left_out(old: Snapshot) -> Iterator[Unchecked]:
    if old.left_out:
        why = f"taken for plugins or stubs, which programs don't link to: {listed(old.left_out)}"
        yield Unchecked(old.left_out[0], "its ABI", why)


def _compare(
    before: Library, after: Library, old: Snapshot, new: Snapshot
) -> tuple[Report, LibraryChange]:
    pair = LibraryPair(before, after, (old, new))
    interface = settle(pair.interface())
    report = Report.of(pair.loading()) + interface + Report.of(_gaps(pair, before, after))
    change = _change(report.findings, not report.findings and pair.grew())
    outcome = LibraryChange(
        before.path,
        after.path,
        before.soname,
        after.soname,
        change,
        interface_broke=bool(interface.errors),
        compared="types" if pair.typed else "symbols",
    )
    return replace(report, change=change), outcome


def _gaps(pair: LibraryPair, before: Library, after: Library) -> Iterator[Unchecked]:
    if records := pair.undescribed():
        why = (
            f"the debug information declares but does not define {listed(records, 30)}; give the "
            "headers, or build with -femit-class-debug-always (GCC) or -fstandalone-debug (Clang)"
        )
        yield Unchecked(after.path, "layouts", why)
    if before.is_module:
        return
    if not pair.typed:
        described = (any(e.debug_type or e.header_type for e in x.exports) for x in (before, after))
        if any(pair.untyped()) or not all(described):
            why = "only symbols were compared: there is no debug information and no header for them"
            yield Unchecked(after.path, "types", why)
    elif untyped := sorted(export.name for export in pair.untyped()):
        why = (
            f"for {len(untyped):,} of {len(untyped) + len(pair.typed):,} symbols, such as "
            f"{bare(demangle(untyped[0]))}, only the symbols were compared: no debug information "
            "or header gives their types"
        )
        yield Unchecked(after.path, "types", why)


def _unpaired(before: Library | None, after: Library | None) -> tuple[Report, LibraryChange]:
    if before:
        message = f"The new release has no {before.name}, so programs linked to it won't start."
        fix = "Keep the library, or release under a new major version."
        gone = ABI_BREAK.finding(before.path, message, fix=fix)
        outcome = LibraryChange(before.path, None, before.soname, None, "breaking", True, "nothing")
        return Report((gone,), change="breaking"), outcome
    assert after
    outcome = LibraryChange(None, after.path, None, after.soname, "compatible", False, "nothing")
    return Report(change="compatible"), outcome


def _change(findings: Sequence[Finding], differs: bool) -> Change:
    if any(finding.severity == "error" for finding in findings):
        return "breaking"
    return "compatible" if findings or differs else "none"
