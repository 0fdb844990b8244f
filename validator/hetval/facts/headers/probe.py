"""Compile a pointer to each symbol against the headers, and read its type from the DWARF."""

import os
import re
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hetval.analysis.abi import names
from hetval.analysis.symbols.names import demangle
from hetval.binary.dwarf.read import open_dwarf
from hetval.binary.read import read_binary
from hetval.facts.headers.catalog import WORD, Headers, words_in
from hetval.model.binary import Symbol
from hetval.model.types import Type

MAX_SECONDS, MAX_MEMORY, MAX_CXX_HEADERS = 120, 3 << 30, 400
_ROUNDS = 6
_PREPROCESSOR_ROUNDS = 24  # a guarded header that fails is blamed on one includer at a time
_KEYWORDS = ("bool", "char", "const", "double", "float", "int", "long", "unsigned", "void")
_DRIVERS = {"c": ("CC", "gcc", "cc", "clang"), "c++": ("CXX", "g++", "c++", "clang++")}
_SIGNATURE = re.compile(r"([\w:<>,*& ~=!+\-/%^|\[\]()]+?)\(([\w:<>,*& ()\[\]-]*)\)( const)?")
_VARIABLE = re.compile(r"[\w:<>,*& ]+")
_PLAIN_PROBE = re.compile(r"__typeof__\((\w+)\) \*hetval_\d+;")
_EXPANSION = re.compile(r'hetval_macro\s*"(\w+)"((?:(?!hetval_macro).)*?)hetval_end', re.DOTALL)
_THEN_MACROS = "hetval_macros_follow"
_CHANGING = ("__LINE__", "__COUNTER__", "__FILE__", "__DATE__", "__TIME__", "__TIMESTAMP__")
# Picks the overload that takes the given parameters, and makes `this` a parameter.
_OVERLOADS = (
    "int hetval_touch(...);"
    " template <class... A> struct hetval_pick {"
    " template <class R> static R (*of(R (*)(A...)))(A...);"
    " template <class R, class C> static R (*of(R (C::*)(A...)))(C *, A...);"
    " template <class R, class C> static R (*of_const(R (C::*)(A...) const))(const C *, A...); };"
)


class ProbeError(Exception):
    """The headers could not be compiled at all."""


@dataclass
class Probed:
    """What the compiler made of the headers."""

    rows: dict[str, int] = field(default_factory=dict)  # by symbol
    enums: list[int] = field(default_factory=list)
    others: list[int] = field(default_factory=list)  # records, and enums that may be internal
    source: str = ""  # the headers, preprocessed
    words: set[str] = field(default_factory=set)  # after macros are expanded
    expansions: dict[str, str] = field(default_factory=dict)  # of the macros that are defined
    failed: dict[Path, str] = field(default_factory=dict)  # headers left out, and their first error


def find_compiler(language: str) -> list[str] | None:
    """The command for `c` or `c++`: the one that `CC` or `CXX` names, or one on the PATH."""
    variable, *usual = _DRIVERS[language]
    commands = (shlex.split(os.environ.get(variable, "")), *([name] for name in usual))
    return next((command for command in commands if command and shutil.which(command[0])), None)


class Probe:
    """One language's reading of a package's headers."""

    def __init__(
        self, headers: Headers, language: str, command: Sequence[str], hidden: Sequence[Path] = ()
    ):
        self._headers, self._language = headers, language
        usual, possible = headers.search_path
        self._command = [*command, "-x", language, "-w", "-fdiagnostics-color=never"]
        self._command += [f"-I{path}" for path in usual]
        self._command += [f"-idirafter{path}" for path in possible[:200]]
        files, self._hidden = [*headers.entry_points, *hidden], {path.name for path in hidden}
        self._files = [path for path in files if language == "c++" or path.suffix == ".h"]
        self._result = Probed()
        self._asked: list[str] = []  # the lines that expand macros
        self._expanded_for: list[Path] | None = None
        self._has_stubs = False  # which `__has_include` would take for the real files

    def run(
        self, symbols: Collection[str], types: list[Type], macros: Iterable[str] = ()
    ) -> Probed:
        """Add the types of those symbols that the headers declare to a table; expand `macros`."""
        if sys.platform != "linux":
            raise ProbeError("headers are compiled only on Linux")
        if self._language == "c++" and len(self._files) > MAX_CXX_HEADERS:
            raise ProbeError(
                f"there are more than {MAX_CXX_HEADERS} C++ headers; choose some with --headers"
            )
        asked = [
            f'#ifdef {name}\nhetval_macro "{name}" {name} hetval_end\n#endif' for name in macros
        ]
        self._asked = [f"#undef {name}" for name in _CHANGING] + asked if asked else []
        with tempfile.TemporaryDirectory(prefix="hetval-probe-") as folder:
            self._folder = Path(folder)
            self._result.source = self._preprocess()
            words = self._result.words = {*words_in(self._result.source), *_KEYWORDS}
            wanted = [name for name in symbols if words.issuperset(names.parse(name).parts)]
            self._compile([line for item in enumerate(wanted) for line in self._lines(*item)])
            self._read(wanted, types)
        if asked and self._expanded_for != self._files:
            self._result.expansions = dict(_EXPANSION.findall(self._expanded(self._asked)))
        return self._result

    def pasted_words(self) -> set[str]:
        """The identifiers that there would be if every `#if` held. Ask after `run`."""
        # Twice, since a macro may be used in an earlier file than the one that defines it.
        return words_in(self._expanded([self._headers.unconditional] * 2))

    def _expanded(self, lines: list[str]) -> str:
        """The preprocessor goes on after an error in one macro."""
        with tempfile.TemporaryDirectory(prefix="hetval-probe-") as folder:
            self._folder = Path(folder)
            return self._call(["-E", "-P"], lines).stdout

    def _lines(self, number: int, symbol: str) -> Iterator[str]:
        """Source for one symbol. Any line may turn out not to compile, and is then left out."""
        probe, cxx = f"hetval_{number}", self._language == "c++"
        if WORD.fullmatch(symbol) and not names.is_mangled(symbol):
            yield from (f"#undef {symbol}", f"__typeof__({symbol}) *{probe};")
            if not self._result.words.isdisjoint(("ms_abi", "__ms_abi__")):
                # GCC leaves it out of the DWARF, but answers when asked.
                yield f"char hetval_ms_{number}[1 + __builtin_has_attribute({symbol}, ms_abi)];"
        elif cxx and (declaration := _cxx_pointer(symbol, probe)):
            if not self._result.words.issuperset(WORD.findall(demangle(symbol).partition("(")[2])):
                return
            yield f'extern "C" {{ {declaration} }}'  # or an ABI tag would change its name
        else:
            return
        if cxx:  # argument-dependent lookup completes the template instances in a type
            yield f"typedef decltype(hetval_touch({probe})) hetval_touched_{number};"

    def _preprocess(self) -> str:
        """Expand the macros, and leave out the headers that can't get that far."""
        for attempt in range(_PREPROCESSOR_ROUNDS):
            result = self._preprocessed(["#ifdef __clang__", "hetval_clang", "#endif"])
            if not result.returncode:
                return result.stdout
            if attempt == 0:
                self._stub_missing_includes()
            else:
                self._drop(result.stderr, [])
        raise ProbeError(_first_error(result.stderr))

    def _preprocessed(self, lines: list[str]) -> subprocess.CompletedProcess[str]:
        """The same run answers for the macros. If it fails, one of them may be why."""
        if self._asked and not self._has_stubs:
            result = self._call(["-E", "-P"], [*lines, _THEN_MACROS, *self._asked])
            if not result.returncode:
                result.stdout, _, answers = result.stdout.partition(_THEN_MACROS)
                self._result.expansions = dict(_EXPANSION.findall(answers))
                self._expanded_for = list(self._files)
                return result
        return self._call(["-E", "-P"], lines)

    def _stub_missing_includes(self) -> None:
        """A missing file stops the compiler at once; an `#error` lets it name all the culprits."""
        stubs, self._has_stubs = self._folder / "missing", True
        for name in self._call(["-M", "-MG"], []).stdout.split():
            if re.fullmatch(r"\w[\w+-]*(/\w[\w+.-]*)*(\.\w+)?", name):
                (stubs / name).parent.mkdir(parents=True, exist_ok=True)
                if not (stubs / name).is_dir():
                    (stubs / name).write_text(f"#error {name} is not installed\n")
        self._command.append(f"-idirafter{stubs}")

    def _compile(self, lines: list[str]) -> None:
        clang = "hetval_clang" in self._result.words
        options = ["-c", "-g", "-O0", "-fno-lto", "-fno-eliminate-unused-debug-types", "-oprobe.o"]
        options += ["-ferror-limit=0", "-fstandalone-debug"] if clang else []
        if self._language == "c++":
            options += ["-fno-access-control", *([] if clang else ["-femit-class-debug-always"])]
            lines = [_OVERLOADS, *lines]
        for attempt in range(_ROUNDS):
            if attempt == _ROUNDS // 2:  # a template that fails is blamed on one use at a time
                lines = [line for line in lines if "hetval_touched" not in line]
            result = self._call(options, lines)
            if not result.returncode:
                return
            if self._drop(result.stderr, lines):
                self._forget_undeclared(lines)
        raise ProbeError(_first_error(result.stderr))

    def _forget_undeclared(self, lines: list[str]) -> None:
        """Blank the probes of what went with a header. GCC is slow to suggest other names."""
        result = self._preprocessed([])
        words = words_in(result.stdout)
        for number, line in enumerate(() if result.returncode else lines):
            if (probe := _PLAIN_PROBE.fullmatch(line)) and probe[1] not in words:
                _blank(lines, number)

    def _drop(self, errors: str, lines: list[str]) -> bool:
        """Leave out the headers that have errors, and say so; or else the probes that do."""
        blamed: dict[tuple[str, int], str] = {}
        place = None
        for line in errors.splitlines():
            if found := re.search(r"\bhetval-(headers|probes):(\d+)", line):
                place = found[1], int(found[2]) - 1
            if place and "error: " in line:
                blamed.setdefault(place, line.partition("error: ")[2])
        headers = {self._files[at]: why for (part, at), why in blamed.items() if part == "headers"}
        if not blamed:
            raise ProbeError(_first_error(errors))
        self._result.failed.update(headers)
        self._files = [path for path in self._files if path not in headers]
        for _, number in () if headers else blamed:
            _blank(lines, number)
        return bool(headers)

    def _call(self, options: list[str], lines: list[str]) -> subprocess.CompletedProcess[str]:
        source = ["#include <stddef.h>", "#include <stdint.h>", '#line 1 "hetval-headers"']
        source += [f'#include "{path.absolute()}"' for path in self._files]
        source += ['#line 1 "hetval-probes"', *lines, ""]
        (self._folder / "probe.src").write_bytes(os.fsencode("\n".join(source)))
        try:
            return subprocess.run(
                [*_limited(), *self._command, *options, "probe.src"],
                cwd=self._folder,
                env={**os.environ, "LC_ALL": "C"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=MAX_SECONDS,
            )
        except subprocess.TimeoutExpired as error:
            raise ProbeError(f"the compiler took more than {MAX_SECONDS} s") from error

    def _read(self, symbols: list[str], types: list[Type]) -> None:
        binary, first = read_binary(self._folder / "probe.o"), len(types)
        if binary is None or binary.format != "elf":
            raise ProbeError("the compiler here does not write ELF")
        with open_dwarf(binary, types) as dwarf:
            for number, name in enumerate(symbols if dwarf else ()):
                assert dwarf
                if pointer := dwarf.type_of(Symbol(f"hetval_{number}")):
                    self._result.rows[name] = types[pointer].target
                marker = dwarf.type_of(Symbol(f"hetval_ms_{number}"))
                if pointer and marker and types[marker].length == 2:
                    self._result.rows[name] = len(types)
                    types.append(types[types[pointer].target]._replace(convention="ms_abi"))
            own = {path.name for path in self._files} - self._hidden
            self._result.enums = dwarf.enums(lambda f: os.path.basename(f) in own) if dwarf else []
            seen = self._headers.names & self._headers.visible | self._hidden
            others = dwarf.definitions(lambda f: os.path.basename(f) in seen) if dwarf else ()
            self._result.others = sorted(set(others).difference(self._result.enums))
        # What a public header defines is public, wherever it is. An enum's file tells whose it is.
        for index, row in enumerate(types[first:], first):
            if row.kind != "enum" and os.path.basename(row.file) not in self._hidden:
                types[index] = row._replace(file="")


def _blank(lines: list[str], number: int) -> None:
    """Leave out a probe, and the line that completes its type."""
    follows = "hetval_touched" in "".join(lines[number + 1 : number + 2])
    lines[number : number + 1 + follows] = [""] * (1 + follows)


def _cxx_pointer(symbol: str, probe: str) -> str:
    """The declaration of a pointer to a C++ function or variable."""
    if symbol.startswith(("_ZT", "_ZG", "_ZZ")):
        return ""
    text = re.sub(r"\[abi:\w+\]", "", demangle(symbol))
    if not (call := _SIGNATURE.fullmatch(text)):
        return f"__typeof__({text}) *{probe};" if _VARIABLE.fullmatch(text) else ""
    name, parameters, const = call.groups()
    scope, _, last = name.rpartition("::")
    if last.lstrip("~") == scope.partition("<")[0].rpartition("::")[2]:
        return f"void (*{probe})({', '.join(filter(None, [f'{scope} *', parameters]))});"
    return f"decltype(hetval_pick<{parameters}>::of{'_const' * bool(const)}(&{name})) {probe};"


def _limited() -> list[str]:
    """The limits pass to the compiler proper, which outlives its driver when that is killed.

    A shell sets them, since `preexec_fn` would have all of this process's memory forked.
    """
    limits = {
        resource.RLIMIT_CPU: f"-t {MAX_SECONDS}",
        resource.RLIMIT_AS: f"-v {MAX_MEMORY >> 10}",
    }
    unset = (kind for kind in limits if resource.getrlimit(kind)[0] == resource.RLIM_INFINITY)
    script = "".join(f"ulimit {limits[kind]} && " for kind in unset) + 'exec "$@"'
    return ["/bin/sh", "-c", script, "sh"]


def _first_error(errors: str) -> str:
    lines = errors.strip().splitlines() or ["the compiler failed"]
    first = next((line for line in lines if "error" in line), lines[0])
    return re.sub(r"^\S*hetval-probe-\S+ error: ", "", first)
