"""`exports`: a promised symbol is absent, or another one leaks."""

import fnmatch
import re
from collections.abc import Iterable, Iterator, Sequence

from hetval.analysis.abi.names import LINKER_MADE
from hetval.analysis.symbols.names import demangle
from hetval.model.binary import Binary
from hetval.model.report import Finding
from hetval.model.rule import Rule
from hetval.model.scene import Scene

EXPORTS = Rule(
    "exports",
    "package",
    "A promised symbol is absent, or another one leaks",
    "`exports` in hetval.yaml lists what each library gives its users. An absent name breaks "
    "their link. A leaked one joins the ABI, and can take the place of another library's symbol "
    "of that name. A pattern with `::` or `(` matches demangled names. Weak C++ definitions that "
    "leak, such as template instances, are a warning; the names that the linker adds are ignored.",
    "Export the API alone, with -fvisibility=hidden and a version script.",
)


def check(scene: Scene) -> Iterator[Finding]:
    """Hold each promise against the libraries that its pattern matches."""
    promises: dict[Binary, list[str]] = {}
    for pattern, symbols in scene.promised.items():
        libraries = [binary for binary in scene.binaries if _matches(scene, pattern, binary)]
        for library in libraries:
            promises.setdefault(library, []).extend(symbols)
        # A recipe's other output may hold it.
        if not libraries and not any(_matches(scene, pattern, b) for b in scene.surroundings()):
            yield EXPORTS.finding(
                pattern,
                f"no library in {scene.target.label} has this name, so all its exports are absent",
                evidence=symbols,
                fix="Install the library, or correct its name under `exports` in hetval.yaml.",
            )
    for library, patterns in promises.items():
        yield from _compare(scene.subject(library), library, patterns)


def _matches(scene: Scene, pattern: str, binary: Binary) -> bool:
    if binary.kind not in ("library", "executable"):
        return False
    folder, _, file = scene.subject(binary).rpartition("/")
    # The links libx.so and libx.so.1 stand for libx.so.1.2.
    names = {file, binary.name, re.sub(r"(?<=\.so)\..*|(\.\d+)+(?=\.dylib)", "", file)}
    names |= {f"{folder}/{name}" for name in names}
    return any(fnmatch.fnmatchcase(name, pattern) for name in names)


class _Patterns:
    def __init__(self, patterns: Iterable[str]):
        self._all = set(patterns)
        self._globs = [pattern for pattern in self._all if re.search(r"[*?\[]", pattern)]

    def matching(self, name: str) -> set[str]:
        globs = {glob for glob in self._globs if fnmatch.fnmatchcase(name, glob)}
        return globs | ({name} & self._all)


def _compare(subject: str, library: Binary, patterns: Sequence[str]) -> Iterator[Finding]:
    # Only a pattern that is written as C++ matches demangled: `f` is not kept by `f()`.
    cxx = _Patterns(pattern for pattern in patterns if re.search(r"::|[( <]", pattern))
    plain = _Patterns(patterns)
    kept: set[str] = set()
    leaks: dict[bool, dict[str, None]] = {False: {}, True: {}}  # by whether it is a weak C++ name
    for symbol in library.exports:
        shown = demangle(symbol.name)
        hits = plain.matching(symbol.name) | cxx.matching(shown)
        hits |= cxx.matching(shown.partition("(")[0])
        kept |= hits
        if not hits and symbol.name not in LINKER_MADE:
            leaks[symbol.weak and symbol.name.startswith("_Z")][shown] = None
    if absent := [pattern for pattern in dict.fromkeys(patterns) if pattern not in kept]:
        yield EXPORTS.finding(
            subject,
            "it lacks symbols that hetval.yaml promises",
            evidence=absent,
            names=absent,
            fix="Define them with default visibility, and list them in the version script. "
            'A C function that is written in C++ needs extern "C".',
        )
    if leaks[False] or leaks[True]:
        yield EXPORTS.finding(
            subject,
            "it exports symbols that hetval.yaml doesn't promise",
            evidence=[*sorted(leaks[False]), *sorted(leaks[True])][:500],
            names=[*leaks[False], *leaks[True]],
            fix="Hide them with -fvisibility=hidden, a version script that ends in `local: *;`, "
            "and -Wl,--exclude-libs,ALL for static libraries; or promise them.",
            severity="error" if leaks[False] else "warning",
        )
