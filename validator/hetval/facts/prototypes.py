"""Answer the package rules' questions about types, from DWARF and from installed headers."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path

from hetval import patterns
from hetval.errors import InputError
from hetval.model.binary import Binary, Symbol
from hetval.model.prototypes import Prototypes, TypeSource
from hetval.model.target import Target
from hetval.model.types import Language, new_table

_MOST_HEADERS = 8
_COMMENT = patterns.lazy(rb"(?s)/\*.*?(?:\*/|\Z)|//[^\n]*")
_FORTRAN_COMPILER = patterns.lazy(rb"GNU Fortran|Intel\(R\) Fortran|\0flang| F90 ")


class InstalledTypes(TypeSource):
    """The readers are imported on first use: most checks never need them."""

    def __init__(self, target: Target):
        self._target, self._roots = target, [target.root]
        self._interfaces: Prototypes | None = None
        self._debug_files: dict[Binary, Binary | None] = {}

    def has_debug_information(self, binary: Binary) -> bool:
        return self._debug_file(binary) is not None

    def holds_fortran(self, binary: Binary) -> bool:
        if not (holder := self._debug_file(binary)):
            return False
        from hetval.binary.dwarf.read import debug_strings

        try:
            return _FORTRAN_COMPILER.search(debug_strings(holder)) is not None
        except InputError:
            return True  # reading it for its types will then report the damage

    def defined(self, binary: Binary, wanted: Callable[[str], object]) -> Prototypes:
        from hetval.binary.dwarf.read import open_dwarf

        types, rows = new_table(), {}
        symbols = {item.name: item for item in binary.exports if wanted(item.name)}
        try:
            with open_dwarf(binary, types, self._roots) as dwarf:
                if not dwarf:
                    return super().defined(binary, wanted)
                for name in {*symbols, *filter(wanted, dwarf.index.by_name)}:
                    if row := dwarf.type_of(symbols.get(name, Symbol(name, kind="function"))):
                        rows[name] = row
        except (InputError, FileNotFoundError) as error:
            return Prototypes(problem=str(error))
        return Prototypes(
            types, {n: row for n, row in rows.items() if types[row].kind == "function"}
        )

    def callers(self, binary: Binary, function: str) -> set[Language | None]:
        from hetval.binary.dwarf.callers import calling_languages

        return calling_languages(binary, function, self._roots)

    def integer_sizes(self, binary: Binary, functions: Collection[str]) -> tuple[set[int], bool]:
        from hetval.binary.dwarf.callers import integer_sizes

        with suppress(InputError, FileNotFoundError):
            return integer_sizes(binary, functions, self._roots)
        return super().integer_sizes(binary, functions)

    def fortran_interfaces(self) -> Prototypes:
        from hetval.binary.gfortran_module import read_module

        if self._interfaces is None:
            target, types, rows = self._target, new_table(), {}
            installed = (item.root / name for item in target.packages for name in item.files)
            for path in {*target.files, *installed}:
                if path.suffix == ".mod" and path.is_file():
                    with suppress(ValueError):  # a damaged module excuses nothing
                        rows.update(read_module(path, types))
            self._interfaces = Prototypes(types, rows)
        return self._interfaces

    def declared(self, functions: Collection[str], definer: Binary) -> list[Prototypes]:
        from hetval.facts.headers.catalog import Headers
        from hetval.facts.headers.probe import Probe, ProbeError, find_compiler

        wanted, found = {name.encode(errors="replace") for name in functions}, list[Prototypes]()
        for path, root in self._headers(definer):
            text = _COMMENT.sub(b" ", path.read_bytes())
            if wanted.isdisjoint(re.findall(rb"\b(\w+)\s*\(", text)):
                continue
            types, language = new_table(), "c" if path.suffix == ".h" else "c++"
            try:
                if not (command := find_compiler(language)):
                    raise ProbeError("there is no compiler on the PATH")
                probed = Probe(Headers([path], root), language, command).run(functions, types)
                rows = {n: row for n, row in probed.rows.items() if types[row].kind == "function"}
                problem = "".join(probed.failed.values())
            except ProbeError as error:
                rows, problem = {}, str(error)
            problem = problem and f"{path.name} could not be compiled: {problem}"
            found.append(Prototypes(types, rows, str(path.relative_to(root)), problem))
            if len(found) == _MOST_HEADERS:
                break
        return found

    def _headers(self, definer: Binary) -> Iterator[tuple[Path, Path]]:
        """Each header with its prefix, the shallowest first."""
        from hetval.facts.headers.catalog import is_header

        target = self._target
        files = [] if target.packages else [(path, target.root) for path in target.files]
        if len(files) == 1 and target.root.name in ("lib", "lib64"):  # a loose file in a prefix
            prefix = target.root.parent
            files = [(path, prefix) for path in (prefix / "include").glob("*")]
        for package in target.packages:
            if str(definer.path).removeprefix(f"{package.root}/") not in package.files:
                files += [(package.root / name, package.root) for name in package.files]
        headers = (item for item in files if is_header(item[0]) and item[0].is_file())
        yield from sorted(headers, key=lambda item: len(item[0].parts))

    def _debug_file(self, binary: Binary) -> Binary | None:
        if binary not in self._debug_files:
            self._debug_files[binary] = None
            if not {
                ".debug_info",
                ".zdebug_info",
                ".gnu_debuglink",
                ".note.gnu.build-id",
            }.isdisjoint(binary.section_names):
                from hetval.binary.dwarf.sections import debug_file

                try:
                    self._debug_files[binary] = debug_file(binary, self._roots)
                except (InputError, ValueError):
                    self._debug_files[binary] = binary  # so that reading it reports the damage
        return self._debug_files[binary]
