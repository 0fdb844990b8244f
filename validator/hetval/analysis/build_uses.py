"""Find where a text file uses a build machine's folders."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from hetval import patterns
from hetval.analysis.build_paths import INSTALLED, BuildFolders, Use
from hetval.analysis.shell import Script
from hetval.analysis.shell_syntax import UNKNOWN
from hetval.model.devfiles import BuildFile

_MOST_IN_LINE = 8
_LONGEST = 16_000  # characters of a line that are looked at

# An absolute path and the flag glued to it, but not the tail of `${prefix}/lib` or of a URL.
_PATH = patterns.lazy(
    r"""(?<![^\s"'=;,(:])(?<!:(?=/))(?P<flag>-[IL]|-isystem|-isysroot|-B)?(?P<path>/[^\s"';,:()<>\\]+)"""
    r"""|(?<=:-)(?P<default>/[^\s"';,:(){}]+)"""
)
_LIBRARY = patterns.lazy(r"\.(a|o|so[.\d]*|dylib|tbd)$")
_COMPILER = patterns.lazy(
    r"/bin/([\w.+-]*-)?(g?cc|[gc]\+\+|clang\+*|\w*fortran|flang(-new)?|nvc[c+]*|ic[cpx]+|if\w+"
    r"|hipcc|mpi(i?(cc|cxx|c\+\+|fort|f77|f90)|CC|i[cf]\w+)|h5p?(cc|fc|c\+\+))[-\d.]*$"
)
_INTERPRETER = patterns.lazy(r"#![ \t]*(?:/\S*/env[ \t]+(?=/))?(/\S+)")
_SETTING = patterns.lazy(r"""\s*(?:(?:export|readonly|local|declare)\s+|:\s+"?\$\{)?(\w+):?=""")
_RECORD = patterns.lazy(r"prefix-map=\S*|^\s*#.*")

_PC_LINE = patterns.lazy(r"\s*([\w.]+)\s*([:=])(.*)")
_CMAKE_FATAL = patterns.lazy(
    r"\b(INTERFACE_(INCLUDE_DIRECTORIES|LINK_LIBRARIES|SOURCES)|IMPORTED_LOCATION\w*)\s"
    r"|^\s*(include|set_and_check)\s*\(",
    re.IGNORECASE,
)
_CMAKE_ADVICE = patterns.lazy(
    r"\bINTERFACE_(LINK|COMPILE)_\w+\s|^\s*set\s*\(\s*\w+_(LIBRARIES|INCLUDE_DIRS?)\s",
    re.IGNORECASE,
)
_CMAKE_IF = patterns.lazy(r"\s*(end)?if\s*\(", re.IGNORECASE)


def uses_in(file: BuildFile, folders: BuildFolders) -> Iterator[Use]:
    """The build paths that take effect when a consumer uses this file."""
    text = folders.masked(file.text)
    lines = [_RECORD.sub("", line[:_LONGEST]) for line in text.splitlines()]
    if file.kind == "pkg-config":
        uses = _in_pkg_config(lines, folders)
    elif file.kind == "cmake":
        uses = _in_cmake(lines, folders)
    else:
        uses = _in_wrapper(file, lines, folders)
        if file.kind == "script":
            uses = chain(_programs_run(text, folders), uses)
        if (first := _INTERPRETER.match(text)) and folders.holds(first[1]):
            uses = chain([Use(1, "#!", first[1], True)], uses)
    for use in uses:
        yield use._replace(fatal=use.fatal and not folders.is_guess(use.path))


def _leaks(line: str, folders: BuildFolders) -> Iterator[tuple[str, str]]:
    for match in _PATH.finditer(line) if "/" in line else ():
        path = match["path"] or match["default"]
        if len(path) < 4096 and folders.holds(path):
            yield match["flag"] or "", path


def _in_pkg_config(lines: list[str], folders: BuildFolders) -> Iterator[Use]:
    """Only `Libs` and `Cflags` reach a compiler, with the variables that they name."""
    values: dict[str, str] = {}
    for number, line in enumerate(lines, 1):
        if not (match := _PC_LINE.match(line)):
            continue
        name, is_variable = match[1], match[2] == "="
        value = re.sub(r"\$\{(\w+)\}", lambda used: values.get(used[1], used[0]), match[3])[
            :_LONGEST
        ]
        if is_variable:
            values[name] = value.strip()[:2048]
        elif name.lower() in ("libs", "cflags", "libs.private"):
            for flag, path in islice(_leaks(value, folders), _MOST_IN_LINE):
                # A search folder matters when it is the only one that is given.
                only = flag and len(re.findall(rf"\s{flag}", f" {value}")) == 1
                fatal = bool(only or _LIBRARY.search(path)) and name.lower() != "libs.private"
                yield Use(number, flag, path, fatal)


def _in_cmake(lines: list[str], folders: BuildFolders) -> Iterator[Use]:
    depth = 0
    for number, line in enumerate(lines, 1):
        if block := _CMAKE_IF.match(line):
            depth += -1 if block[1] else 1
        if "/" not in line:
            continue
        is_fatal = bool(_CMAKE_FATAL.search(line))
        # Many config files serve the build tree too, in a branch that is not taken once installed.
        if is_fatal or (depth <= 0 and _CMAKE_ADVICE.search(line)):
            for flag, path in islice(_leaks(line, folders), _MOST_IN_LINE):
                yield Use(number, flag, path, is_fatal and not flag)


def _in_wrapper(file: BuildFile, lines: list[str], folders: BuildFolders) -> Iterator[Use]:
    """The flags of a shell script, or an Open MPI wrapper's settings."""
    used = set(re.findall(r"\$\{?(\w+)", "\n".join(lines)))
    for number, line in enumerate(lines, 1):
        variable = match[1] if (match := _SETTING.match(line)) else ""
        is_unread = variable and file.kind == "script" and variable not in used
        for flag, path in islice(_leaks(line, folders), _MOST_IN_LINE):
            if flag or _LIBRARY.search(path):
                if not is_unread and "configure" not in line.lower():  # else it is only a record
                    yield Use(number, flag, path, False)
            elif file.kind == "wrapper-data" and (variable == "compiler" or _COMPILER.search(path)):
                yield Use(number, flag, path, True)


def _programs_run(text: str, folders: BuildFolders) -> Iterator[Use]:
    """Each program once, at its worst. Many scripts only print the compiler that built them."""
    script = Script(text.replace(INSTALLED, UNKNOWN))
    found: dict[str, Use] = {}
    for run in script.runs:
        lost = [path for path in run.programs if path.startswith("/") and folders.holds(path)]
        for path in lost:
            is_compiler, tried = bool(_COMPILER.search(path)), run.tried or path in script.tested
            fatal = (run.decisive or is_compiler) and not tried and len(lost) == len(run.programs)
            if tried:
                script.tested.add(path)
            if (is_compiler or not tried) and (fatal or path not in found):
                found[path] = Use(run.line, "", path, fatal)
    for path, use in found.items():
        written = text.find(path)  # unless it is put together from variables
        yield use if written < 0 else use._replace(line=text.count("\n", 0, written) + 1)
