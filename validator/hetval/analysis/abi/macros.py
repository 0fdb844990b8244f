"""Which constants of the public headers changed. Programs hold the old values."""

import re
from collections.abc import Iterator, Mapping, Sequence

from hetval.groups import reachable
from hetval.model.abi import Library, Macro, Snapshot

_VERSION = re.compile(
    r"(^|[_:])([a-z]*(?<!con)(?<!in)(?<!re)version\w*|vers?(num|str)?|release|revision|patch_?level"
    r"|(build|source|git|commit)_?(id|hash|sha1?|tag|rev|number)|build$|soname|sonum|dllnum)(_|$)",
    re.IGNORECASE,
)
# A buffer's length, a code, or one version among several: none of these follows the release.
_ABOUT_A_VERSION = re.compile(
    r"(^|[_:])(max|len|length|size|err|error|opt|option|flag|mask|cmd|v?\d+)(_|$)", re.IGNORECASE
)
_STAMP = re.compile(
    r"(^|[_:])(date|time(stamp)?|year|copyright|buil[dt]|compiler|configure|git|rev)(_|$)",
    re.IGNORECASE,
)
_VERSION_PART = re.compile(
    r"(.*?)(major|minor|subminor|micro|patch|tweak|build)(_*|_num(ber)?)", re.IGNORECASE
)
_SWITCH = re.compile(
    r"(^|[_:])(have|has|use|using|with|without|enabled?|disabled?|built?|config|supported|included)_"
    r"|_(enabled|disabled|supported|support|available|found|included|h|hpp|hxx)_*$",
    re.IGNORECASE,
)
_OF_THE_BUILD = re.compile(r'^"(.*[ =:\'])?(/[\w.+-]+/|-[ILOWDfm]\S)')  # a path, or compiler flags
_NUMBERED = re.compile(r"\d+(\.\d+)+\w*|\d{4}-\d\d-\d\d|\d\d:\d\d(:\d\d)?")


def changed_constants(old: Library, new: Library, release: Snapshot) -> dict[str, str]:
    """Each name with what befell it. Any one library of a package may hold them."""
    if not old.macros:
        return {}
    holders = [*(item for item in release.libraries if item.shipped == new.shipped), new]
    macros = {macro.name: macro for item in holders for macro in item.macros}
    rows = {row for item in holders for row in item.enums + item.parameter_enums}
    enumerators = dict(item for row in rows for item in release.types[row].enumerators)
    # What the new release does not describe is not gone.
    has_modules = any("::" in name for name in macros)
    known = [macro for macro in old.macros if (has_modules if "::" in macro.name else new.shipped)]
    return dict(_changes(known, list(macros.values()), enumerators))


def _changes(
    old: Sequence[Macro], new: Sequence[Macro], enumerators: Mapping[str, int]
) -> Iterator[tuple[str, str]]:
    """An enumerator may replace a macro, and so may a new name for its value."""
    before = {macro.name: macro for macro in old}
    after = {name: str(value) for name, value in enumerators.items()}
    after |= {m.name: m.value or after.get(m.name, "") for m in new}
    renamed = {macro.value for macro in new if macro.name not in before}
    for name, value, _ in old:
        now = after.get(name)
        if not value or now in (value, "") or (now is None and value in renamed):
            continue
        if not _is_of_the_release(name, value, now, before):
            yield name, f"{name} went from {value} to {now}" if now else f"{name} ({value}) is gone"


def _is_of_the_release(name: str, value: str, now: str | None, macros: Mapping[str, Macro]) -> bool:
    """Whether it tells which release or build this is, rather than what a number means."""
    if _OF_THE_BUILD.search(value) or (_SWITCH.search(name) and {value, now} <= {"0", "1", None}):
        return True
    if _STAMP.search(name) and re.fullmatch(r'".*|(19|20)\d\d(\d{4,10})?|1\d{9}', value):
        return True
    if now and value[0] == '"' and _NUMBERED.sub("", value) == _NUMBERED.sub("", now):
        return True
    parts = reachable([name], lambda part: macros[part].uses if part in macros else ())
    return any(_is_version(part, macros) for part in parts)


def _is_version(name: str, macros: Mapping[str, Macro]) -> bool:
    if found := _VERSION.search(name):
        if _ABOUT_A_VERSION.search(name):
            return False
        return name not in macros or not _is_one_of_a_series(
            macros[name], name[: found.start()], macros
        )
    # `ROW_MAJOR` has no `ROW_MINOR`.
    part = _VERSION_PART.fullmatch(name)
    twins = (f"{part[1]}{word}{part[3]}".upper() for word in ("major", "minor")) if part else ()
    return bool(part) and {other.upper() for other in macros}.issuperset(twins)


def _is_one_of_a_series(macro: Macro, stem: str, macros: Mapping[str, Macro]) -> bool:
    """`X_ERR_VERSION` is an error, if `X_ERR_MEMORY` has the next number."""
    if "_" not in stem.strip("_") or not macro.value.lstrip("-").isdecimal():
        return False
    number = int(macro.value)
    near = {str(n) for n in (number - 1, number + 1, 2 * number, number // 2)} - {macro.value}
    others = (m for m in macros.values() if m.name.startswith(f"{stem}_") and m.value in near)
    return any(not (_VERSION.search(m.name) or _VERSION_PART.fullmatch(m.name)) for m in others)
