"""Tell a build machine's folders from installed ones, and find where a text file uses them."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from hetval.model.devfiles import BuildFile
from hetval.model.target import Target

# What conda-build, rattler-build, Spack, pip, RPM, Debian and people call their build folders.
_BUILD_FOLDER = re.compile(
    r"/(?:conda-bld|build_artifacts|_?build_env|rattler-build_[^/]*|[^/]*_\d{13}|spack-stage[^/]*"
    r"|spack-src|pip-(?:build|install|req-build)-[^/]*|builddir|BUILD|BUILDROOT|_?build"
    r"|(?:spack-|cmake-)build[-_][^/]*|(?P<guess>build[-_][^/]*))(?=/|$)"
)
_TEMPORARY = re.compile(r"(?:/private)?(?:/tmp|/var/tmp|/var/folders)/")
_INSTALLED = "/<prefix>"
_MOST_IN_LINE = 8
_LONGEST = 16_000  # characters of a line that are looked at

# An absolute path and the flag glued to it, but not the tail of `${prefix}/lib` or of a URL.
_PATH = re.compile(
    r"""(?<![^\s"'=;,(:])(?<!:(?=/))(?P<flag>-[IL]|-isystem|-isysroot|-B)?(?P<path>/[^\s"';,:()<>\\]+)"""
    r"""|(?<=:-)(?P<default>/[^\s"';,:(){}]+)"""
)
_LIBRARY = re.compile(r"\.(a|o|so[.\d]*|dylib|tbd)$")
_COMPILER = re.compile(
    r"/bin/([\w.+-]*-)?(g?cc|[gc]\+\+|clang\+*|\w*fortran|nvcc|ic[cpx]+|if\w+)[-\d.]*$"
)
_RECORD = re.compile(r"prefix-map=\S*|^\s*#.*")

_PC_LINE = re.compile(r"\s*([\w.]+)\s*([:=])(.*)")
_CMAKE_FATAL = re.compile(
    r"\b(INTERFACE_(INCLUDE_DIRECTORIES|LINK_LIBRARIES|SOURCES)|IMPORTED_LOCATION\w*)\s"
    r"|^\s*(include|set_and_check)\s*\(",
    re.IGNORECASE,
)
_CMAKE_ADVICE = re.compile(
    r"\bINTERFACE_(LINK|COMPILE)_\w+\s|^\s*set\s*\(\s*\w+_(LIBRARIES|INCLUDE_DIRS?)\s",
    re.IGNORECASE,
)
_CMAKE_IF = re.compile(r"\s*(end)?if\s*\(", re.IGNORECASE)
_COMMAND = re.compile(
    r"""(?:^|[;&|]|\b(?:then|else|exec|eval))[ \t]*((?:"?\$\{?\w+\}?"?[ \t]*)+)"""
)
_VARIABLE = re.compile(r"\$\{?(\w+)")
_ASSIGNMENT = re.compile(r"\s*(?:export\s+|:\s+\"?\$\{)?(\w+):?=")


class Use(NamedTuple):
    """A build path that a consumer's build is given."""

    line: int
    text: str
    fatal: bool  # the consumer's build fails, where an extra search folder is only ignored

    def __str__(self) -> str:
        return f"line {self.line}: {self.text}"


class BuildFolders:
    """The folders that were there while the target was built, and are not part of it."""

    def __init__(self, target: Target):
        self._target = target
        roots = {str(target.root), *(str(package.root) for package in target.packages)} - {"/"}
        names = "|".join(map(re.escape, sorted(roots, key=len, reverse=True))) or "(?!)"
        self._roots = re.compile(rf"(?:{names})(?![\w.+-])")

    def is_installed(self, path: str) -> bool:
        """Whether a path is inside the target or one of its packages."""
        return bool(self._roots.match(path))

    def holds(self, path: str) -> bool:
        """Whether a path is in a build folder."""
        if self.is_installed(path):
            return False
        if self._target.packager.self_contained and _TEMPORARY.match(path):
            return True
        if not self._target.packager.owns_files and "_placehold" in path:
            return False  # an unpacked conda package, whose installer will rewrite this
        ends = [match.end() for match in _BUILD_FOLDER.finditer(path)]
        # A target that itself lies in that folder, such as a build tree, may refer to it.
        return bool(ends) and not f"{self._target.root}/".startswith(f"{path[: ends[-1]]}/")

    def is_guess(self, path: str) -> bool:
        """Whether a name such as `build-tools` is all that speaks against a loose file's path."""
        names = _BUILD_FOLDER.finditer(path)
        return not self._target.packager.owns_files and all(match["guess"] for match in names)

    def masked(self, text: str) -> str:
        """The text without installed paths, which may hold spaces or look like build folders."""
        return self._roots.sub(_INSTALLED, text)


def uses_in(file: BuildFile, folders: BuildFolders) -> Iterator[Use]:
    """The build paths that take effect when a consumer uses this file."""
    if not any(word in file.text for word in ("build", "BUILD", "bld", "spack-", "/tmp", "/var/")):
        return
    lines = [_RECORD.sub("", line[:_LONGEST]) for line in folders.masked(file.text).splitlines()]
    if file.kind == "pkg-config":
        yield from _in_pkg_config(lines, folders)
        return
    variables, depth = set(_VARIABLE.findall(file.text)), 0
    commands = _command_variables(lines) if file.kind == "script" else set()
    for number, line in enumerate(lines, 1):
        if block := _CMAKE_IF.match(line):
            depth += -1 if block[1] else 1
        if file.kind == "cmake" and not (_CMAKE_FATAL.search(line) or _CMAKE_ADVICE.search(line)):
            continue
        for flag, path in islice(_leaks(line, folders), _MOST_IN_LINE):
            if file.kind == "cmake":
                fatal = _judge_cmake(line, flag, conditional=depth > 0)
            else:
                fatal = _judge_wrapper(file, line, flag, path, variables, commands)
            if fatal is not None:
                yield Use(number, flag + path, fatal)


def _leaks(line: str, folders: BuildFolders) -> Iterator[tuple[str, str]]:
    for match in _PATH.finditer(line):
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
                yield Use(number, flag + path, fatal)


def _judge_cmake(line: str, flag: str, conditional: bool) -> bool | None:
    """Whether a path on this line is fatal; `None` if it only records the build."""
    if _CMAKE_FATAL.search(line):
        return not flag
    # Many config files serve the build tree too, in a branch that is not taken once installed.
    return None if conditional else False


def _command_variables(lines: list[str]) -> set[str]:
    """The shell variables that start a command, and those that they are made from."""
    sources: dict[str, list[str]] = {}
    pending: list[str] = []
    for line in lines:
        if assigned := _ASSIGNMENT.match(line):
            sources.setdefault(assigned[1], []).extend(_VARIABLE.findall(line))
        pending += _VARIABLE.findall(" ".join(_COMMAND.findall(line)))
    for name in pending:
        pending += sources.pop(name, ())
    return set(pending)


def _judge_wrapper(
    file: BuildFile, line: str, flag: str, path: str, variables: set[str], commands: set[str]
) -> bool | None:
    """As `_judge_cmake`, for a shell script or an Open MPI wrapper's settings."""
    assigned = _ASSIGNMENT.match(line)
    if file.kind == "script" and assigned and assigned[1] not in variables:
        return None
    if "configure" in line.lower():
        return None
    if _COMPILER.search(path):
        # Many scripts only print the compiler that built the package.
        if assigned:
            return file.kind == "wrapper-data" or assigned[1] in commands or None
        return True if re.match(rf"""\s*(exec\s+)?["']?{re.escape(path)}""", line) else None
    return False if flag or _LIBRARY.search(path) else None
