"""Which constants of the public headers changed. Programs hold the old values."""

import re
from collections.abc import Iterator, Mapping, Sequence

from hetval.groups import reachable
from hetval.model.abi import Library, Macro, Snapshot

_VERSION = re.compile(
    r"(^|[_:])([a-z]*(?<!con)(?<!in)(?<!re)version\w*|vers?(num|str)?|patch_?level"
    r"|(build|source|git|commit)_?(id|hash|sha1?|tag|rev|number)|soname|sonum|dllnum)(_|$)",
    re.IGNORECASE,
)
# A buffer's length, a code, one version among several, or that of something which both sides must
# agree on: none of these follows the release.
_ABOUT_A_VERSION = re.compile(
    r"(^|[_:])(max|len|length|size|offset|err|error|bad|mismatch|opt|option|flag|mask|cmd|[gs]et"
    r"|abi|struct|layout|format|protocol|wire|schema|v?\d+)(_|$)",
    re.IGNORECASE,
)
_STAMP = re.compile(
    r"(^|[_:])(date|time(stamp)?|copyright|buil[dt]|git|rev(ision)?|release)(_|$)", re.IGNORECASE
)
_TOOLS = re.compile(r"(^|[_:])(compiler|configure|built|build_(host|user))(_|$)", re.IGNORECASE)
_VERSION_PART = re.compile(
    r"(.*?)(major|minor|subminor|micro|patch|tweak|build|release|revision)(_*|_num(ber)?)",
    re.IGNORECASE,
)
# What a configure script found, or a header's guard. `USE_GPU` may as well be a flag to pass.
_SWITCH = re.compile(r"(^|[_:])(have|has)_|_(found|included|h|hpp|hxx)_*$", re.IGNORECASE)
# A path on the machine that built it, or compiler flags. `/solver/tolerance` is neither.
_OF_THE_BUILD = re.compile(
    r'^"(.*[ =:\'])?(/(usr|opt|home|Users|tmp|var|build)/|-[ILOWDfm]\S)'
    r'|^"(.*[ =:\'])?(/[\w.+@-]+)+/(s?bin|lib(32|64|exec)?|include|share|etc|\w*placehold\w*)\b'
)
_NUMBERED = re.compile(r"\d+(\.\d+)+\w*|\d{4}-\d\d-\d\d|\d\d:\d\d(:\d\d)?")
_MOMENT = re.compile(r"\d{4}|\d[.:]\d|[\da-f]{7}")  # a year, a time, a version or a commit
_DATE = re.compile(r"(19|20)\d{6,12}|1\d{9}")


def changed_constants(old: Library, new: Library, release: Snapshot) -> dict[str, str]:
    """Each name with what befell it. Any one library of a package may hold them."""
    if not old.macros:
        return {}
    holders = [*(item for item in release.libraries if item.shipped == new.shipped), new]
    macros = {macro.name: macro for item in holders for macro in item.macros}
    rows = {row for item in holders for row in item.enums + item.parameter_enums}
    enumerators = dict(item for row in rows for item in release.types[row].enumerators)
    # What the new release does not describe is not gone.
    has_modules = any(map(_is_a_modules, macros))
    known = [m for m in old.macros if (has_modules if _is_a_modules(m.name) else new.shipped)]
    changes = list(_changes(known, list(macros.values()), enumerators))
    versions = _Versions(old, [name for name, _, _ in changes])
    return {
        name: f"{name} went from {value} to {now}" if now else f"{name} ({value}) is gone"
        for name, value, now in changes
        if not (_is_of_the_build(name, value, now) or versions.explain(name, value, now))
    }


def changed_inline_code(
    old: Library, new: Library, release: Snapshot
) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """Each function or macro, what befell it, and the symbols that its old copies refer to."""
    holders = [item for item in release.libraries if item.shipped == new.shipped]
    if not old.inline or all(item.inline is None for item in holders):
        return
    now = {code[:2] for item in holders for code in item.inline or ()}
    names = {name for name, _ in now} | {macro.name for item in holders for macro in item.macros}
    # `changed_constants` has the last word on a macro that it can work out.
    worked_out = {macro.name for macro in old.macros if macro.value}
    for name, digest, calls in old.inline:
        is_version = _VERSION.search(name) and not _ABOUT_A_VERSION.search(name)
        if (name, digest) not in now and name not in worked_out and not is_version:
            yield name, "changed" if name in names else "is gone", calls


def _is_a_modules(name: str) -> bool:
    return name.find("::") > 0


def _changes(
    old: Sequence[Macro], new: Sequence[Macro], enumerators: Mapping[str, int]
) -> Iterator[tuple[str, str, str | None]]:
    """An enumerator may replace a macro, and so may a new name for its value.

    A class's or a namespace's constant counts only while it is there: many are private.
    """
    before = {macro.name: macro for macro in old}
    after = {name: str(value) for name, value in enumerators.items()}
    after |= {m.name: m.value or after.get(m.name, "") for m in new}
    renamed = {key for macro in new if macro.name not in before for key in _likeness(macro)}
    for name, value, _ in old:
        now = after.get(name)
        is_lost = renamed.isdisjoint(_likeness(before[name])) and not name.startswith("::")
        if value and now not in (value, "") and (now or is_lost):
            yield name, value, now


def _likeness(macro: Macro) -> list[tuple[str, str]]:
    """A new name keeps its value, and its series or its last word. Any `1` would match a `1`."""
    series, _, last = macro.name.replace("::", "_").rpartition("_")
    return [(f"{series}_", macro.value), (last, macro.value)]


def _is_of_the_build(name: str, value: str, now: str | None) -> bool:
    """Whether it is a path, a date, or a switch that is no longer defined."""
    if _OF_THE_BUILD.search(value) or (not now and value in ("0", "1") and _SWITCH.search(name)):
        return True
    if value[0] != '"':
        return bool(_STAMP.search(name) and _DATE.fullmatch(value))
    return bool(_TOOLS.search(name) or (_STAMP.search(name) and _MOMENT.search(f"{value} {now}")))


class _Versions:
    """Tells the version numbers among a library's changed constants."""

    def __init__(self, library: Library, changed: Sequence[str]):
        scoped = [macro for macro in library.macros if macro.name.startswith("::")]
        bare = {macro.name.rpartition(":")[2]: macro for macro in scoped}  # as others use them
        self._macros = bare | {macro.name: macro for macro in library.macros}
        self._names = {name.upper() for name in self._macros}
        self._own = " ".join(("api abi lib", library.name, *library.shipped)).upper()
        self._moved = set(filter(self._is_version, changed))
        self._moved |= {name for name, macro in bare.items() if macro.name in self._moved}

    def explain(self, name: str, value: str, now: str | None) -> bool:
        """Whether it is one of them, is built from one, or spells one out."""
        respelled = now and value[0] == '"' and _NUMBERED.sub("", value) == _NUMBERED.sub("", now)
        if self._moved and respelled:
            return True
        macros = self._macros
        parts = reachable([name], lambda part: macros[part].uses if part in macros else ())
        return any(p in self._moved or (p not in macros and _VERSION.search(p)) for p in parts)

    def _is_version(self, name: str) -> bool:
        if found := _VERSION.search(name):
            stem = name[: found.start()]
            return not (_ABOUT_A_VERSION.search(name) or self._is_one_of_a_series(name, stem))
        if self._packs_a_version(name):
            return True
        if name.upper().endswith("_DATE"):
            return self._is_own(name[:-4])
        if not (part := _VERSION_PART.fullmatch(name)):
            return False

        def has(*words: str) -> bool:
            return any(f"{part[1]}{word}{part[3]}".upper() in self._names for word in words)

        # `ROW_MAJOR` has no `ROW_MINOR`, and `SCALE_MAJOR` no `SCALE_PATCH`.
        numbered = has("patch", "micro", "subminor", "version") or self._is_own(part[1])
        return has("major") and has("minor") and numbered

    def _packs_a_version(self, name: str) -> bool:
        """As `(1 << X_MAJOR_BIT) | (14 << X_MINOR_BIT)` does."""
        uses = {part.upper() for part in self._macros[name].uses}
        return any("MAJOR" in part and part.replace("MAJOR", "MINOR") in uses for part in uses)

    def _is_one_of_a_series(self, name: str, stem: str) -> bool:
        """`X_INFO_VERSION` is a code, if `X_INFO_NAME` is another."""
        if "_" not in stem.strip("_") or self._is_own(stem):
            return False
        numbers = {m.name for m in self._macros.values() if m.value.lstrip("-").isdecimal()}
        others = (other for other in numbers if other.startswith(f"{stem}_"))
        return name in numbers and any(
            not (_VERSION.search(other) or _VERSION_PART.fullmatch(other)) for other in others
        )

    def _is_own(self, stem: str) -> bool:
        """Whether a name's start ends in that of the library or of a header."""
        return re.split("[_:]", stem.strip("_:").upper())[-1] in self._own
