"""Whether programs built against one library work with its successor."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from hetval.analysis.abi import names
from hetval.analysis.abi.binding import Offer, type_pairs
from hetval.analysis.abi.causes import Allowance, Cause
from hetval.analysis.abi.floors import new_needs, raised_floors
from hetval.analysis.abi.types import TypeWalk
from hetval.analysis.abi.unattached import unattached_pairs
from hetval.analysis.excuses.inline_copy import INLINE_COPY
from hetval.analysis.excuses.leaked_runtime import LEAKED_RUNTIME, leaked
from hetval.analysis.excuses.maybe_unused import maybe_unused
from hetval.analysis.excuses.private_symbol import PRIVATE_SYMBOL, Privacy
from hetval.analysis.symbols.names import demangle, listed
from hetval.groups import distinct, group
from hetval.model.abi import Export, Library, Snapshot
from hetval.model.report import Finding, Severity, capped
from hetval.model.rule import Excuse, Fault, Result, Rule

ABI_BREAK = Rule(
    "abi-break",
    "release",
    "Programs built against the old release break",
    "A library, a symbol or a symbol version is gone, or a type that programs share with the "
    "library changed: a parameter, a result, a record's layout, an enum's values, a vtable. "
    "Programs fail to load, or load and compute with the wrong bytes. Additions, renamed "
    "parameters, inline functions, template instances and the library's private types are not "
    "reported. A changed constant macro, a new dependency or a newer glibc is a warning.",
    "Keep the old interface beside the new one, or release under a new SONAME and a version "
    "that the old run_exports pin excludes.",
)
_OR_NEW_SONAME = "or release under a new SONAME and major version."
_MOST_CAUSES = 4  # type changes that get a finding each; the others share one
_KINDS = {"function": "a function", "object": "a variable", "tls": "thread-local"}
_TABLES = ("_ZTV", "_ZTI", "_ZTT", "_ZTC")


class LibraryPair:
    """One library in both releases."""

    def __init__(self, old: Library, new: Library, releases: tuple[Snapshot, Snapshot]):
        self._old, self._new, self._releases = old, new, releases
        self._privacy = Privacy(old, releases[0].types)
        self._walk = TypeWalk(releases, self._privacy)
        self._offer = Offer(new, releases[1])
        self._allowed: list[Allowance] = []
        self._is_copy = self._privacy.copies.is_copy
        self._kept: list[tuple[Export, Export]] = []
        self._gone: list[Export] = []
        self._reversioned: list[Export] = []
        for export in old.exports:
            if successor := self._offer.successor(export):
                self._kept.append((export, successor))
            else:
                is_there = self._offer.has(export.name)
                (self._reversioned if is_there else self._gone).append(export)
        self._gone += self._no_longer_reexported()

    def interface(self) -> list[Result]:
        """What changed in the symbols and their types."""
        if self._old.machine != self._new.machine:
            message = f"It was built for {self._old.machine}, and is now for {self._new.machine}."
            return [self._finding(message, fix="Compare builds for one platform.")]
        causes = self._causes()
        findings = [*self._removed(), *self._redefined(causes), *self._type_findings(causes)]
        self._allowed += [Allowance(c.excuse, c.name, c.summary) for c in causes if c.excuse]
        self._allowed += [*self._walk.private, *self._retyped_internals(causes)]
        return [*findings, *self._constants(), *self._excuses()]

    def loading(self) -> Iterator[Finding]:
        """What changed in how it is found, and in what it needs."""
        old, new = self._old, self._new
        if old.soname and new.soname and old.name not in (new.name, *new.aliases):
            yield self._finding(
                f"Its SONAME went from {old.name} to {new.name}, so programs won't find it.",
                fix="Rebuild what links to it. If its ABI did not break, keep the old SONAME.",
            )
        if not new.versions_defined and any(export.version for export, _ in self._kept):
            message = "It lost its symbol versions, so ld.so warns whenever an old program starts."
            yield self._finding(message, fix="Link with the version script.", severity="warning")
        if raised := raised_floors(old, new, self._releases[1]):
            yield self._finding(
                "It needs newer system libraries than before, and won't load where they are old.",
                raised,
                "Raise the package's lower bounds to match, or build against the older ones.",
                "warning",
            )
        if needed := new_needs(old, new, self._releases[1]):
            fix = "Make sure that the package depends on what provides them."
            yield self._finding(
                "It needs libraries that it did not before.", needed, fix, "warning"
            )

    def grew(self) -> bool:
        """Whether anything was added. Ask after `interface`."""
        before = {export[:2] for export in self._old.exports}  # names and versions
        added = (item for item in self._new.exports if item[:2] not in before)
        lasting = any(not item.weak or not names.is_mangled(item.name) for item in added)
        return lasting or self._walk.extended or self._old.soname != self._new.soname

    @cached_property
    def typed(self) -> list[tuple[Export, Export]]:
        """The symbols that matter and have types in both releases, the most telling first."""
        described = (pair for pair in self._kept if pair[0].debug_type or pair[0].header_type)
        found = (pair for pair in described if type_pairs(*pair) and self._privacy.matters(pair[0]))
        return sorted(found, key=lambda pair: (pair[0].weak, pair[0].name))

    def undescribed(self) -> list[str]:
        """The public records whose old or new layout is not known. Ask after `interface`."""
        return sorted(self._walk.undescribed)

    def untyped(self) -> Iterator[Export]:
        """The symbols that matter and whose types could not be compared."""
        for old, new in self._kept:
            has_type = not old.name.startswith(("_ZT", "_ZG"))
            lacks = has_type and not type_pairs(old, new)
            public = lacks and self._privacy.matters(old) and not self._is_copy(old)
            if public and old.declared != "unmentioned":
                yield old

    def _no_longer_reexported(self) -> list[Export]:
        """Mach-O: programs ask this library for the symbols of those that it re-exported."""
        if not self._old.reexports or self._new.reexports is None:
            return []
        _, *lenders = Offer(self._old, self._releases[0]).libraries
        kept = {library.name for library in self._offer.libraries} | self._offer.unseen
        exports = (item for other in lenders if other.name not in kept for item in other.exports)
        return [export for export in exports if not self._offer.has(export.name)]

    def _removed(self) -> Iterator[Result]:
        if undeclared := [e for e in self._gone if e.declared == "absent" and not self._is_copy(e)]:
            yield self._undeclared(undeclared)
        if public := self._needed(set(self._gone).difference(undeclared), "was removed"):
            yield self._removal(public)
        if public := self._needed(self._reversioned, "moved to another version"):
            versions = ", ".join(sorted({export.version for export in public})[:4])
            yield self._finding(
                f"{_symbols(public)} moved out of version {versions}, which programs ask for.",
                sorted(f"{demangle(export.name)}@{export.version}" for export in public),
                "Keep each symbol in the version that first had it, and that version in this "
                f"library, {_OR_NEW_SONAME}",
                names=_names(public),
            )

    def _removal(self, gone: list[Export]) -> Finding:
        evidence = self._with_replacements(gone)
        message = f"{_symbols(gone)} removed, so programs that use them won't run."
        fix = f"Keep them, if only as wrappers, {_OR_NEW_SONAME}"
        if heirs := ", ".join(sorted(self._offer.unseen.difference(self._old.reexports or ()))):
            message = f"{_symbols(gone)} removed, unless the newly re-exported {heirs} has them."
            fix = "Compare folders that hold both libraries."
        elif self._new.reexports is not None:
            fix += " If they moved to another library, link that with -reexport_library."
        return self._finding(message, evidence, fix, "warning" if heirs else "error", _names(gone))

    def _undeclared(self, gone: list[Export]) -> Fault:
        shown, subject = sorted({demangle(export.name) for export in gone}), self._new.path
        message = f"{_symbols(gone)} removed that no public header offered."
        why = f"removed, but in no public header: {listed(_names(gone))}"
        return Fault(
            self._finding(message, shown, PRIVATE_SYMBOL.fix, names=_names(gone)),
            excused=PRIVATE_SYMBOL.grant(
                subject, ABI_BREAK.name, why, proven=True, leaves="warning"
            ),
        )

    def _needed(self, exports: Iterable[Export], fate: str) -> list[Export]:
        """Those that programs need. What befell the others is allowed."""
        rest = [export for export in sorted(exports, key=_key) if not self._allows(export, fate)]
        runtimes = leaked(rest, self._old)
        for export, runtime in runtimes.items():
            self._allow(LEAKED_RUNTIME, export, f"{fate} ({runtime})")
        return [export for export in rest if export not in runtimes]

    def _allows(self, export: Export, fate: str, as_copy: bool = True) -> bool:
        """Record the excuse for a symbol that programs have a copy of, or are not to use."""
        copies = self._privacy.copies
        if as_copy and self._is_copy(export):
            self._allow(INLINE_COPY, export, fate, copies.is_proven(export))
        elif export.declared == "absent":
            self._allow(PRIVATE_SYMBOL, export, f"{fate} (it is in no public header)", True)
        elif why := self._privacy.why_doubted(export):
            self._allow(PRIVATE_SYMBOL, export, f"{fate} ({why})")
        else:
            return False
        return True

    def _allow(self, excuse: Excuse, export: Export, fate: str, proven: bool = False) -> None:
        line = f"{demangle(export.name)} {fate}"
        self._allowed.append(Allowance(excuse, export.name, line, proven))

    def _excuses(self) -> Iterator[Result]:
        """A guess leaves one warning for each kind."""
        for (excuse, proven), same in group(self._allowed, lambda a: (a.excuse, a.proven)).items():
            lines = capped(distinct(item.line for item in same))
            excused = excuse.grant(self._new.path, ABI_BREAK.name, *lines, proven=proven)
            matched = distinct(item.name for item in same)
            yield Fault(self._finding(excuse.risk, lines, excuse.fix, names=matched), None, excused)

    def _with_replacements(self, removed: list[Export]) -> list[str]:
        """Each name, with the new overload that took its place if there is just one."""
        before = {export.name for export in self._old.exports}
        added = defaultdict(set)
        for export in self._new.exports:
            if export.name not in before and not export.weak and names.is_mangled(export.name):
                added[names.parse(export.name).parts].add(export.name)
        lines = set()
        for export in removed:
            others = added.get(names.parse(export.name).parts, ())
            now = f" (now {demangle(min(others))})" if len(others) == 1 else ""
            lines.add(demangle(export.name) + now)
        return sorted(lines)

    def _redefined(self, causes: list[Cause]) -> Iterator[Finding]:
        explained = {cause.what.partition(" ")[2] for cause in causes if cause.breaks}
        explained |= {demangle(cause.way.step) for cause in causes if not cause.way.before}
        kinds, sizes = {}, {}
        for old, new in self._kept:
            if old[2:4] == new[2:4]:  # their kinds and sizes
                continue
            rekinded = old.kind != new.kind and "other" not in (old.kind, new.kind)
            if not rekinded and (old.size == new.size or not (old.size and new.size)):
                continue
            name, is_table = demangle(old.name), old.name.startswith(_TABLES)
            own = self._privacy.copies.is_borrowed(old) or (not rekinded and self._is_local(old))
            if self._allows(old, "changed kind or size", as_copy=own):
                continue
            if rekinded:
                kinds[old] = f"{name} was {_KINDS[old.kind]}; now {_KINDS[new.kind]}"
            elif (name.partition(" for ")[2] if is_table else name) not in explained:
                sizes[old] = f"{name} went from {old.size} to {new.size} bytes"
        if kinds:
            message = "Symbols changed their kind, and programs reach each kind in its own way."
            fix = f"Give them new names, {_OR_NEW_SONAME}"
            yield self._finding(message, sorted(kinds.values()), fix, names=_names(kinds))
        if sizes:
            message = "Variables or vtables changed size, and programs hold copies of the old size."
            fix = f"Keep their sizes, {_OR_NEW_SONAME}"
            yield self._finding(message, sorted(sizes.values()), fix, names=_names(sizes))

    def _is_local(self, export: Export) -> bool:
        """A program's copy of a plain class's vtable must still fit the library's methods."""
        is_table = export.name.startswith(_TABLES)
        return self._is_copy(export) and (not is_table or names.parse(export.name).template)

    def _causes(self) -> list[Cause]:
        for old, new in self.typed:
            for before, after in type_pairs(old, new) if old.kind == new.kind else ():
                self._walk.symbol(old, before, after)
        self._walk.causes()  # first, so that an enum is reported with a function that uses it
        promised = set(self._old.enums)
        for before, after in unattached_pairs(self._old, self._new, self._releases):
            self._walk.unattached(before, after, before in promised)
        return self._walk.causes()

    def _retyped_internals(self, known: list[Cause]) -> Iterator[Allowance]:
        """They have a walk of their own, so that what they reach doesn't become public."""
        walk = TypeWalk(self._releases, self._privacy)
        for old, new in self._kept:
            if old.declared == "absent" and old.debug_type and new.debug_type:
                walk.symbol(old, *type_pairs(old, new)[0])
        reported = {cause.what for cause in known}
        for cause in walk.causes():
            if cause.breaks and cause.what not in reported:
                yield Allowance(PRIVATE_SYMBOL, cause.name, cause.summary, proven=True)

    def _constants(
        self,
    ) -> Iterator[Fault]:
        if not self._old.macros:
            return
        from hetval.analysis.abi.macros import changed_constants  # late: its patterns cost time

        if changes := changed_constants(self._old, self._new, self._releases[1]):
            message = (
                "Constants of its headers or modules changed, and programs hold the old values."
            )
            fix = f"Keep each value that the library reads or sizes a buffer by, {_OR_NEW_SONAME}"
            lines = capped(list(changes.values()))
            yield maybe_unused(self._finding(message, lines, fix, names=changes))

    def _type_findings(self, causes: list[Cause]) -> Iterator[Result]:
        breaks = [cause for cause in causes if cause.breaks]
        alone = breaks if len(breaks) <= _MOST_CAUSES else breaks[: _MOST_CAUSES - 1]
        fix = f"Keep the old definition and add the new under another name, {_OR_NEW_SONAME}"
        for cause in alone:
            first, *others = sorted(cause.differences, key=lambda item: not item.breaks)
            way = [f"reached from {cause.route}"] if cause.route else []
            details = dict.fromkeys(item.text for item in others if item.text != first.text)
            yield self._finding(
                f"{cause.what} changed: {first.text}.", [*way, *details], fix, names=[cause.name]
            )
        if rest := breaks[len(alone) :]:
            message = f"{len(rest):,} more types and functions changed incompatibly."
            yield self._finding(
                message, [c.summary for c in rest], fix, names=[c.name for c in rest]
            )
        if risks := [cause for cause in causes if not cause.breaks and not cause.excuse]:
            message = (
                "Types changed in ways that are safe only if the library allows for old programs."
            )
            fix = "Check that the library does not rely on what old programs never set."
            lines, matched = [c.summary for c in risks], [c.name for c in risks]
            yield maybe_unused(self._finding(message, lines, fix, names=matched))

    def _finding(
        self,
        message: str,
        evidence: Sequence[str] = (),
        fix: str = "",
        severity: Severity = "error",
        names: Iterable[str] = (),
    ) -> Finding:
        return ABI_BREAK.finding(
            self._new.path, message, evidence=evidence, fix=fix, severity=severity, names=names
        )


def _key(export: Export) -> tuple[str, str]:
    return export.name, export.version


def _names(exports: Iterable[Export]) -> list[str]:
    return sorted({export.name for export in exports})


def _symbols(exports: list[Export]) -> str:
    count = len({demangle(export.name) for export in exports})
    return "1 symbol was" if count == 1 else f"{count:,} symbols were"
