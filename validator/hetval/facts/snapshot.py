"""Take a release's ABI from its files."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from hetval import patterns
from hetval.analysis.abi import names
from hetval.analysis.excuses.private_type import SOURCE
from hetval.binary.dwarf.read import Dwarf, open_dwarf
from hetval.binary.gpu.fatbin import gpu_code
from hetval.binary.gpu.read import kernels
from hetval.binary.read import read_binaries
from hetval.errors import InputError
from hetval.facts.headers.catalog import is_header
from hetval.files import sha256_file
from hetval.groups import distinct, group
from hetval.model.abi import Export, GpuCode, Library, Snapshot
from hetval.model.binary import Binary, Section, Symbol
from hetval.model.report import Unchecked
from hetval.model.target import Target
from hetval.model.types import Type, new_table

_TEXT = patterns.lazy(rb"[\t\n -~]{3,}\0")
_MOST_HASHED = 32 << 20


def snapshot_target(target: Target, headers: Path | None = None, hashed: bool = True) -> Snapshot:
    """The ABI of the target's own files. `headers` replaces the public headers that it ships.

    A comparison alone does not need the libraries `hashed`.
    """
    types, unchecked = new_table(), list[Unchecked]()
    links = group((p for p in target.files if not _is_interface(p) and p.is_file()), Path.resolve)
    binaries = [binary for path in sorted(links) for binary in read_binaries(path)]
    libraries = {}
    is_wheel = target.packager.for_python
    modules = _python_extensions(binaries) if is_wheel else []
    public = [
        item for item in binaries if not (is_wheel and (item in modules or _is_bundled(item)))
    ]
    linkable = _linkable(public, lone=len(target.files) == 1)
    for binary in linkable:
        path = min(links[binary.path], key=Path.is_symlink)
        subject = _subject(target, path)
        try:
            exports = _exports(binary, types, target)
        except FileNotFoundError as error:
            unchecked.append(Unchecked(subject, "debug information", str(error)))
            exports = _exports(binary, None, target)
        aliases = sorted({link.name for link in links[binary.path]} - {path.name})
        library = _library(binary, subject, exports, aliases)
        if hashed and binary.path.stat().st_size < _MOST_HASHED:
            library = library._replace(checksum=sha256_file(binary.path))
        libraries[path, binary.machine] = library
    unchecked += _add_interfaces(libraries, linkable, target, headers, types)
    codes = [
        GpuCode(_subject(target, links[item.path][0]), gpu_code(kernels(item))) for item in binaries
    ]
    taken = {item.path for item in linkable}
    rest = (item for item in public if item.kind == "library" and item.path not in taken)
    others = {item.path for item in rest if not _is_extension(item)}
    return Snapshot(
        label=target.label,
        libraries=(*libraries.values(), *(_module(item, target) for item in modules)),
        types=tuple(types),
        gpu_code=tuple(code for code in codes if code.archs),
        unchecked=tuple(unchecked),
        package=target.package.name if target.package else "",
        version=target.package.version if target.package else "",
        depends=target.package.depends if target.package else (),
        spec=target.package.spec if target.package else "",
        tags=target.package.tags if target.package else (),
        build=target.package.build if target.package else "",
        platform=target.package.platform if target.package else "",
        left_out=tuple(sorted(_subject(target, links[path][0]) for path in others)),
    )


def _add_interfaces(
    libraries: dict[tuple[Path, str], Library],
    binaries: list[Binary],
    target: Target,
    given: Path | None,
    types: list[Type],
) -> list[Unchecked]:
    """Give the libraries what their headers and modules say. Returns what could not be read."""
    unchecked = []
    for own, files, root in _interface_groups(target, [path for path, _ in libraries], given):
        from hetval.facts.header_types import Release, with_interfaces

        keys = [key for key in libraries if key[0] in own]
        release = Release(target, files, root, bool(given), partial(_used_names, binaries))
        found, gaps = with_interfaces([libraries[key] for key in keys], release, types)
        libraries.update(zip(keys, found, strict=True))
        unchecked += [replace(gap, required=True) for gap in gaps] if given else gaps
    for binary in binaries:
        for key in [key for key in libraries if key[0].resolve() == binary.path]:
            libraries[key] = _with_other_spellings(libraries[key], binary)
    return unchecked


def _python_extensions(binaries: list[Binary]) -> list[Binary]:
    from hetval.analysis.loading.roles import is_python_extension

    return list(filter(is_python_extension, binaries))


def _with_other_spellings(library: Library, binary: Binary) -> Library:
    """`solve_` and `SOLVE`, made for Fortran compilers, have the type of the `solve` they alias.

    The address alone proves nothing, since a linker may fold functions of different types.
    """
    typed = {item.name: item.header_type for item in library.exports if item.header_type}
    if not typed or library.machine != binary.machine:
        return library
    places = {
        item.name: (item.name.lower().rstrip("_"), item.address)
        for item in binary.exports
        if item.kind == "function" and item.default
    }
    rows = {places[name]: row for name, row in typed.items() if name in places}

    def completed(item: Export) -> Export:
        if item.header_type or not item.default or places.get(item.name) not in rows:
            return item
        return item._replace(header_type=rows[places[item.name]])

    return library._replace(exports=tuple(map(completed, library.exports)))


def _used_names(binaries: list[Binary]) -> set[str]:
    return {name for binary in binaries for name in binary.contents.bindings()}


def _linkable(binaries: list[Binary], lone: bool) -> list[Binary]:
    """The libraries that programs link to: not plugins, Python extensions or link-time stubs."""
    if lone:
        return [binary for binary in binaries if binary.kind in ("library", "executable")]
    shared = [item for item in binaries if item.kind == "library"]
    shared = [item for item in shared if item.path.parent.name != "stubs"]
    shared = [item for item in shared if item.soname or not _is_extension(item)]
    needed = {name.rpartition("/")[2] for item in binaries for name in item.needed}
    named = [item for item in shared if item.path.name.startswith("lib")]
    others = [item for item in shared if item.name in needed or ".so." in item.soname]
    return list(distinct(named, others)) if named else shared


def _is_bundled(binary: Binary) -> bool:
    """A wheel's repair gives its copy of another project's library a new name in each release."""
    return binary.path.parent.name.endswith((".libs", ".dylibs"))


def _module(extension: Binary, target: Target) -> Library:
    """All that a Python extension promises is to be there."""
    subject, name = _subject(target, extension.path), extension.path.name.partition(".")[0]
    inside = subject.rpartition("site-packages/")[2]
    entry = Export(f"PyInit_{name}", "", "function", 0, False, True)
    is_private = any(part.startswith("_") for part in inside.split("/"))
    return Library(subject, name, "", extension.machine, (entry,), plugin=is_private)


def _is_extension(binary: Binary) -> bool:
    return any(name.startswith("PyInit_") for name in binary.export_names)


def _exports(binary: Binary, types: list[Type] | None, target: Target) -> tuple[Export, ...]:
    symbols = [symbol for symbol in binary.exports if symbol.name not in names.LINKER_MADE]
    rows: list[int | None] = [None] * len(symbols)
    instances: set[str] = set()
    if types is not None:
        with open_dwarf(binary, types, [target.root], exported_only=True) as dwarf:
            if dwarf and (dwarf.index.by_name or dwarf.index.by_address):
                versions = Counter(symbol.name for symbol in symbols)
                rows = [dwarf.type_of(symbol, versions[symbol.name] > 1) for symbol in symbols]
                instances = set(_explicit_instances(binary, dwarf))
    constants, make, exports = binary.section(".rodata"), tuple.__new__, []
    for symbol, row in zip(symbols, rows, strict=True):
        name, version, kind, _, weak, default, _, _ = symbol
        size = 0 if kind == "function" else _size(symbol, constants)
        declared = "instantiated" if name in instances else "unknown"
        exports.append(
            make(Export, (name, version, kind, size, weak, default, row, None, declared))
        )
    return tuple(exports)


def _explicit_instances(binary: Binary, dwarf: Dwarf) -> list[str]:
    """Instances of templates whose body is in a source file, and that the library never calls.

    A compiler makes an unused instance only when told to, and so it is there for programs.
    """
    weak = [item for item in binary.exports if item.weak and item.kind == "function"]
    own = [item for item in weak if not names.of_cxx_runtime(item.name)]
    if not (instances := [item for item in own if names.parse(item.name).template]):
        return []
    bound = binary.contents.bindings()
    called = {item.address for item in weak if item.name in bound}
    if not called and len(own) < len(weak):  # -Bsymbolic hides its calls
        return []
    unused = (item for item in instances if item.address not in called)
    return [item.name for item in unused if SOURCE.search(dwarf.file_of(item))]


def _size(symbol: Symbol, constants: Section | None) -> int:
    """Nothing relies on the size of a read-only string, such as a version."""
    if symbol.kind == "object" and constants and symbol.address >= constants.address:
        start = symbol.address - constants.address
        if _TEXT.fullmatch(constants.data[start : start + symbol.size]):
            return 0
    return symbol.size


def _library(
    binary: Binary, subject: str, exports: tuple[Export, ...], aliases: list[str]
) -> Library:
    reexports = tuple(name.rpartition("/")[2] for name in binary.reexports)
    return Library(
        path=subject,
        name=binary.name,
        soname=binary.soname,
        machine=binary.machine,
        exports=exports,
        aliases=tuple(aliases),
        needed=tuple(name.rpartition("/")[2] for name in binary.needed),
        versions_defined=tuple(sorted(binary.versions_defined)),
        versions_needed=tuple(chain.from_iterable(binary.versions_needed.values())),
        reexports=reexports if binary.format == "macho" else None,
    )


def _interface_groups(
    target: Target, libraries: list[Path], given: Path | None
) -> Iterator[tuple[set[Path], list[Path], Path]]:
    """Libraries, the headers and modules that may describe them, and the folder of those."""
    if given is not None:
        given = given.resolve()
        groups = [(_headers_at(given) + libraries, given if given.is_dir() else given.parent)]
    elif target.package or not target.packages:
        groups = [(list(target.files), target.root)]
    else:
        groups = [([p.root / name for name in p.files], p.root) for p in target.packages]
    for files, root in groups:
        own, headers = (
            set(libraries).intersection(files),
            [p for p in files if _is_interface(p, root)],
        )
        if own and headers:
            yield own, headers, root


def _headers_at(path: Path) -> list[Path]:
    found = [p for p in (path.rglob("*") if path.is_dir() else [path]) if _is_interface(p, path)]
    if not found or not path.exists():
        raise InputError(f"{path} is not a header, a Fortran module or a folder of them")
    return found


def _is_interface(path: Path, root: Path | None = None) -> bool:
    return is_header(path, root) or path.suffix == ".mod"


def _subject(target: Target, path: Path) -> str:
    """Where each package has a prefix of its own, its spec stands for that."""
    for package in target.packages if target.is_environment else ():
        name = str(path).removeprefix(f"{package.root}/")
        if package.spec and name != str(path) and name in package.files:
            return f"{package.spec}/{name}"
    return target.subject(path)
