"""Whether programs built against one library work with its successor."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from hetval.analysis.abi import names
from hetval.analysis.abi.types import Cause, TypeWalk
from hetval.analysis.excuses.inline_copy import INLINE_COPY
from hetval.analysis.excuses.private_symbol import PRIVATE_SYMBOL, Privacy, private_symbols
from hetval.analysis.loading.specs import dotted
from hetval.analysis.symbols.names import demangle, listed
from hetval.groups import group
from hetval.model.abi import Export, Library, Snapshot
from hetval.model.report import Excused, Finding, Severity
from hetval.model.rule import Result, Rule

ABI_BREAK = Rule(
    "abi-break",
    "release",
    "Programs built against the old release break",
    "A library, a symbol or a symbol version is gone, or a type that programs share with the "
    "library changed: a parameter, a result, a record's layout, an enum's values, a vtable. "
    "Programs fail to load, or load and compute with the wrong bytes. Additions, renamed "
    "parameters, inline functions, template instances and the library's private types are not "
    "reported. A new dependency or a newer glibc is a warning.",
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
        self._walk = TypeWalk(releases[0].types, releases[1].types, self._privacy, new.path)
        self._is_copy = self._privacy.copies.is_copy
        self._kept: list[tuple[Export, Export]] = []
        self._gone: list[Export] = []
        self._reversioned: list[Export] = []
        for export in old.exports:
            if successor := self._successor(export):
                self._kept.append((export, successor))
            else:
                (self._reversioned if export.name in self._offered else self._gone).append(export)

    def interface(self) -> list[Result]:
        """What changed in the symbols and their types."""
        if self._old.machine != self._new.machine:
            message = f"It was built for {self._old.machine}, and is now for {self._new.machine}."
            return [self._finding(message, fix="Compare builds for one platform.")]
        causes = self._causes()
        return [
            *self._removed(),
            *self._redefined(causes),
            *self._type_findings(causes),
            *self._walk.excused,
            *self._retyped_internals(causes),
        ]

    def loading(self) -> Iterator[Finding]:
        """What changed in how it is found, and in what it needs."""
        old, new = self._old, self._new
        if old.soname and new.soname and old.name not in (new.name, *new.aliases):
            yield self._finding(
                f"Its SONAME went from {old.name} to {new.name}, so programs won't find it.",
                fix="Rebuild what links to it. If its ABI did not break, keep the old SONAME.",
            )
        floors = _floors(old.versions_needed), _floors(new.versions_needed)
        if raised := [
            f"{family}_{dotted(floors[0][family])} -> {family}_{dotted(number)}"
            for family, number in floors[1].items()
            if number > floors[0].get(family, number)
        ]:
            yield self._finding(
                "It needs newer system libraries than before, and won't load where they are old.",
                raised,
                "Raise the package's lower bounds to match, or build against the older ones.",
                "warning",
            )
        own = {library.name for library in self._releases[1].libraries}
        if needed := [name for name in new.needed if name not in (*old.needed, *own)]:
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
        found = (
            pair for pair in described if _type_pairs(*pair) and self._privacy.matters(pair[0])
        )
        return sorted(found, key=lambda pair: (pair[0].weak, pair[0].name))

    def undescribed(self) -> list[str]:
        """The public records whose old or new layout is not known. Ask after `interface`."""
        return sorted(self._walk.undescribed)

    def untyped(self) -> Iterator[Export]:
        """The symbols that matter and whose types could not be compared."""
        for old, new in self._kept:
            has_type = not old.name.startswith(("_ZT", "_ZG"))
            lacks = has_type and not _type_pairs(old, new)
            if lacks and self._privacy.matters(old) and not self._is_copy(old):
                yield old

    @cached_property
    def _offered(self) -> dict[str, list[Export]]:
        """What the new library defines, or the libraries of its own release that it loads."""
        siblings = {library.name: library for library in self._releases[1].libraries}
        offered, loaded = defaultdict(list), [self._new]
        for library in loaded:
            for export in library.exports:
                offered[export.name].append(export)
            loaded += [siblings.pop(name) for name in library.needed if name in siblings]
        return dict(offered)

    def _successor(self, export: Export) -> Export | None:
        candidates = self._offered.get(export.name, ())
        for candidate in candidates:
            if candidate.version == export.version:
                return candidate
        if export.version:  # the loader accepts an unversioned one if the version still exists
            exists = export.version in self._new.versions_defined
            return next((item for item in candidates if exists and not item.version), None)
        # An unversioned reference binds to the oldest version.
        return min(candidates, key=lambda item: item.default, default=None)

    def _removed(self) -> Iterator[Result]:
        public, copies, private = self._by_audience(self._gone)
        if public:
            yield self._finding(
                f"{_symbols(public)} removed, so programs that use them won't run.",
                self._with_replacements(public),
                f"Keep them, if only as wrappers, {_OR_NEW_SONAME}",
                names=_names(public),
            )
        yield from self._copies(copies, "removed")
        yield from self._moved()
        if private:
            yield from private_symbols(self._new.path, private, "removed", "warning")
            yield self._finding(
                f"{_symbols(private)} removed that no public header offered.",
                sorted({demangle(export.name) for export in private}),
                "Make sure that no other package uses them, and hide the rest of their kind with "
                "-fvisibility=hidden or a version script.",
                "warning",
                _names(private),
            )

    def _moved(self) -> Iterator[Result]:
        public, copies, private = self._by_audience(self._reversioned)
        if public:
            versions = ", ".join(sorted({export.version for export in public})[:4])
            yield self._finding(
                f"{_symbols(public)} moved out of version {versions}, which programs ask for.",
                sorted(f"{demangle(export.name)}@{export.version}" for export in public),
                f"Keep each symbol in the version that first had it, {_OR_NEW_SONAME}",
                names=_names(public),
            )
        yield from self._copies(copies, "moved to another version")
        yield from private_symbols(self._new.path, private, "moved to another version")

    def _by_audience(self, exports: list[Export]) -> list[list[Export]]:
        """Those that programs need, those that they have a copy of, and those not for them."""
        public, copies, private = found = [list[Export]() for _ in range(3)]
        for export in exports:
            if self._is_copy(export):
                copies.append(export)
            elif self._privacy.is_internal(export) or self._privacy.is_unpromised(export):
                private.append(export)
            else:
                public.append(export)
        return found

    def _copies(self, exports: list[Export], fate: str) -> Iterator[Excused]:
        if exports:
            why = f"{fate}, but programs have their own: {listed(_names(exports))}"
            yield INLINE_COPY.grant(self._new.path, ABI_BREAK.name, why)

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

    def _redefined(self, causes: list[Cause]) -> Iterator[Result]:
        explained = {cause.what.partition(" ")[2] for cause in causes if cause.breaks}
        explained |= {demangle(cause.way.step) for cause in causes if not cause.way.before}
        kinds, sizes, copies, private = {}, {}, [], []
        for old, new in self._kept:
            rekinded = old.kind != new.kind and "other" not in (old.kind, new.kind)
            if not rekinded and (old.size == new.size or not (old.size and new.size)):
                continue
            name, is_table = demangle(old.name), old.name.startswith(_TABLES)
            if self._privacy.is_internal(old):
                private.append(old)
            elif self._privacy.copies.is_borrowed(old) or (not rekinded and self._is_local(old)):
                copies.append(old)
            elif rekinded:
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
        yield from self._copies(copies, "changed kind or size")
        yield from private_symbols(self._new.path, private, "changed kind or size")

    def _is_local(self, export: Export) -> bool:
        """A program's copy of a plain class's vtable must still fit the library's methods."""
        is_table = export.name.startswith(_TABLES)
        return self._is_copy(export) and (not is_table or names.parse(export.name).template)

    def _causes(self) -> list[Cause]:
        for old, new in self.typed:
            for before, after in _type_pairs(old, new) if old.kind == new.kind else ():
                self._walk.symbol(old, before, after)
        self._walk.causes()  # first, so that an enum is reported with a function that uses it
        was, now = (release.types for release in self._releases)
        holders = {
            (now[row].name, "" if now[row].name else name): row
            for row in self._new.enums
            for name, _ in now[row].enumerators
        }
        for row in self._old.enums:
            keys = [(was[row].name, "" if was[row].name else n) for n, _ in was[row].enumerators]
            if key := next((key for key in keys if key in holders), None):
                self._walk.constants(row, holders[key])
        return self._walk.causes()

    def _retyped_internals(self, known: list[Cause]) -> Iterator[Excused]:
        """They have a walk of their own, so that what they reach doesn't become public."""
        was, now = (release.types for release in self._releases)
        reported = {cause.what for cause in known}
        typed = (pair for pair in self._kept if pair[0].debug_type and pair[1].debug_type)
        internal = (pair for pair in typed if self._privacy.is_internal(pair[0]))
        for proven, pairs in group(internal, lambda pair: pair[0].declared == "absent").items():
            walk = TypeWalk(was, now, self._privacy, self._new.path)
            for old, new in pairs:
                walk.symbol(old, *_type_pairs(old, new)[0])
            lines = [_summary(c) for c in walk.causes() if c.breaks and c.what not in reported]
            if lines:
                yield PRIVATE_SYMBOL.grant(self._new.path, ABI_BREAK.name, *lines, proven=proven)

    def _type_findings(self, causes: list[Cause]) -> Iterator[Finding]:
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
                message, list(map(_summary, rest)), fix, names=[c.name for c in rest]
            )
        if risks := [cause for cause in causes if not cause.breaks]:
            yield self._finding(
                "Types changed in ways that are safe only if the library allows for old programs.",
                list(map(_summary, risks)),
                "Check that the library does not rely on what old programs never set.",
                "warning",
                [cause.name for cause in risks],
            )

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


def _type_pairs(old: Export, new: Export) -> list[tuple[int, int]]:
    """Like is compared with like where both releases have it."""
    before, after = old.debug_type or old.header_type, new.debug_type or new.header_type
    alike = [(old.debug_type, new.debug_type), (old.header_type, new.header_type)]
    pairs = [(a, b) for a, b in alike if a and b]
    if len(pairs) == 2 and names.is_fortran(old.name):
        return pairs[1:]  # only the module tells private components from public ones
    # A Fortran module lists no hidden arguments, so it is not compared with DWARF.
    return pairs or (
        [(before, after)] if before and after and not names.is_fortran(old.name) else []
    )


def _summary(cause: Cause) -> str:
    details = "; ".join(dict.fromkeys(item.text for item in cause.differences))
    return f"{cause.what}: {details}" + (f" (from {cause.route})" if cause.route else "")


def _names(exports: Iterable[Export]) -> list[str]:
    return sorted({export.name for export in exports})


def _symbols(exports: list[Export]) -> str:
    count = len({demangle(export.name) for export in exports})
    return "1 symbol was" if count == 1 else f"{count:,} symbols were"


def _floors(versions: Sequence[str]) -> dict[str, tuple[int, ...]]:
    """The newest version in each family, such as GLIBC."""
    floors: dict[str, tuple[int, ...]] = {}
    for version in versions:
        if match := re.fullmatch(r"(.+?)_(\d{1,9}(?:\.\d{1,9})*)", version):
            number = tuple(map(int, match[2].split(".")))
            floors[match[1]] = max(number, floors.get(match[1], ()))
    return floors
