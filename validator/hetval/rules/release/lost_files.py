"""`package-regression` in the files that consumers build with, run and import."""

import re
from collections.abc import Iterable, Iterator, Set
from posixpath import basename
from typing import NamedTuple

from hetval.groups import distinct, group
from hetval.model.release import Contents, Repackaging
from hetval.model.report import Finding, Severity, capped
from hetval.rules.release.package_regression import PACKAGE_REGRESSION


class _Kind(NamedTuple):
    plural: str
    paths: str  # a pattern, whose group is what a consumer asks for
    vital: bool = True  # each one is asked for by name, so a rebuild must keep them all


_LINKS = _Kind("library links", r"(?:targets/[^/]+/)?lib/(lib[^/]+?\.(?:so|dylib))")
_STATIC = _Kind("static libraries", r"(?:targets/[^/]+/)?lib/(lib[^/]+\.a)", False)
_KINDS = (
    _STATIC,
    _Kind("Fortran modules", r"((?:include|lib)/(?:.*/)?(?!go\.)[^/]+\.mod)"),
    _Kind("headers", r"((?:targets/[^/]+/)?include/.+)"),
    _LINKS,
    _Kind("pkg-config files", r"(?:lib|share)/pkgconfig/([^/]+\.pc)"),
    _Kind("CMake packages", r"(?i)(?!.*site-packages/).*/([^/]+?)-?config\.cmake"),
    _Kind("CMake files", r"(?i).*/([^/]+?)(?:-(?:release|noconfig|relwithdebinfo))?\.cmake", False),
    _Kind("headers", r"(?:lib/python[^/]+/)?(.+/include/.+\.(?:h|hh|hpp|hxx|cuh))", False),
    _Kind("programs", r"(?:bin|python-scripts)/([^./][^/]*)", False),
    _Kind(
        "Python modules",
        r"(?:lib/python[^/]+/)?site-packages/(?!tests?/)([a-zA-Z]\w*)(?:[./].*)?\.(?:py|so)",
        False,
    ),
)
_LIBRARY = re.compile(r"(?:.*/)?(lib[^/]+?)(?:[-.]\d[\d.]*)?\.(?:so(?:\.[\d.]+)?|dylib)")
_VERSIONED_LINK = re.compile(r"\.\d[\d.]*\.dylib$")
_FIX = (
    "See that the build still installs them, and that this output's `files:` takes them. If "
    "upstream dropped them, rebuild what uses them."
)

Offer = dict[tuple[_Kind, str], str]  # what consumers ask for, and a file that gives it


def unversioned(name: str) -> str:
    """One spelling for `foo-1.2` and `foo-1.3`."""
    return re.sub(r"\d+(?:[._]\d+)*(?:(?:a|b|rc)\d+)?", "#", name)


def check(step: Repackaging) -> Iterator[Finding]:
    """One finding for the files that are gone, and one for each place that others moved to."""
    old, new = step.old, step.new
    kept = new.files.union(*(other.files for other in step.brought))
    before = _offer(old.files)
    lost = _without(before, _offer(kept))
    if old.files and not new.files and not _is_handed_on(step, before):
        yield _empty(step)
        return
    gone_libraries = _libraries([old, *step.old_outputs]) - _libraries(
        [new, *step.new_outputs, *step.brought]
    )
    lost = {k: f for k, f in lost.items() if k[0] != _LINKS or _is_link(f, old, gone_libraries)}
    for other in step.new_outputs:
        left = _without(lost, _offer(other.files))
        if moved := {key: file for key, file in lost.items() if key not in left}:
            fix = f"Recipes that use them must add {other.name} to `host:`."
            yield _finding(step, moved, f"moved to {other.name}", fix, "warning")
        lost = left
    if emptied := {k: f for k, f in before.items() if k[0].vital and f in new.empty - old.empty}:
        yield _finding(step, emptied, "are empty", _FIX, "warning")
    kinds = group(lost, lambda key: key[0])
    severities = {
        kind: _severity(kind, [lost[key] for key in keys], before, step, bool(gone_libraries))
        for kind, keys in kinds.items()
    }
    for severity, keys in group(lost, lambda key: severities[key[0]]).items():
        yield _finding(step, {key: lost[key] for key in keys}, "are gone", _FIX, severity)


def _offer(files: Iterable[str]) -> Offer:
    offer: Offer = {}
    for file in sorted(files):
        for kind in _KINDS:
            if found := re.fullmatch(kind.paths, file):
                name = found[1].lower() if kind.paths.startswith("(?i)") else found[1]
                offer.setdefault((kind, name), file)
                break
    return offer


def _without(old: Offer, new: Offer) -> Offer:
    """What `new` lacks. A name that it gained may be an old one with another version in it."""
    gained = {(kind, unversioned(name)) for kind, name in new.keys() - old.keys()}
    absent = (key for key in old if key not in new)
    return {key: old[key] for key in absent if (key[0], unversioned(key[1])) not in gained}


def _is_handed_on(step: Repackaging, before: Offer) -> bool:
    """Whether another package now holds any of its files."""
    others = frozenset[str]().union(*(one.files for one in (*step.brought, *step.new_outputs)))
    return bool(step.old.files & others) or _without(before, _offer(others)) != before


def _libraries(packages: Iterable[Contents]) -> set[str]:
    """`libx` for each libx.so.1.2, whether it is the file or a link to it."""
    files = (f for p in packages for f in p.files if f not in p.links or not f.endswith(".so"))
    real = (f for f in files if not f.endswith(".dylib") or _VERSIONED_LINK.search(f))
    return {found[1] for file in real if (found := _LIBRARY.fullmatch(file))}


def _is_link(file: str, old: Contents, gone_libraries: Set[str]) -> bool:
    """A library that is gone, with its links, is `abi-break`'s."""
    found = _LIBRARY.fullmatch(file)
    plain = file in old.links and not _VERSIONED_LINK.search(file)
    return plain and not (found and found[1] in gone_libraries)


def _severity(
    kind: _Kind, lost: list[str], before: Offer, step: Repackaging, library_gone: bool
) -> Severity:
    """An error unless upstream may well have meant it."""
    had = sum(one == kind for one, _ in before)
    has = {basename(file) for (one, _), file in _offer(step.new.files).items() if one == kind}
    if not has and len(lost) == had and kind != _STATIC:  # channels drop those on purpose
        return "error" if kind.vital or not library_gone else "warning"
    if not kind.vital or library_gone:
        return "warning"
    if step.old.version == step.new.version or kind == _LINKS:
        return "error"
    absent = [file for file in lost if basename(file) not in has]  # others changed folder
    return "error" if len(absent) >= had / 2 else "warning"


def _finding(step: Repackaging, lost: Offer, fate: str, fix: str, severity: Severity) -> Finding:
    *first, last = distinct(kind.plural for kind, _ in lost)
    kinds = f"{', '.join(first)} and {last}" if first else last
    gained = {basename(file): file for file in sorted(step.new.files - step.old.files)}
    files = sorted(lost.values())
    lines = [f"{f} (now {gained[basename(f)]}?)" if basename(f) in gained else f for f in files]
    return PACKAGE_REGRESSION.finding(
        step.new.name,
        f"Since {step.old.version}, {kinds} {fate}.",
        evidence=capped(lines),
        fix=fix,
        severity=severity,
        names=files,
    )


def _empty(step: Repackaging) -> Finding:
    files = sorted(step.old.files)
    return PACKAGE_REGRESSION.finding(
        step.new.name,
        f"It is empty, though {step.old.version} had files.",
        evidence=capped(files, 10),
        fix="See that the build script installs into $PREFIX, and that this output's `files:` "
        "matches what it installs.",
        names=["empty"],
    )
