"""Find the functions that a library defines in another's place, as a tracing wrapper does."""

import functools
import re
from collections.abc import Set

from hetval import patterns
from hetval.analysis.loading.mpi import is_mpi
from hetval.binary import calls
from hetval.binary.arguments import arguments, constant
from hetval.knowledge import mpi, system
from hetval.knowledge.providers import provider_of_library, provider_of_symbol
from hetval.model.binary import Binary
from hetval.model.scene import Process, Scene

_LOOKUPS = ("dlsym", "dlvsym")
_APIS = ("cu", "MPI_", "nccl")
_MOST_TEXT = 2 << 20  # searched for names; a wrapper has far less
_WORD = patterns.lazy(r"\w+", re.ASCII)


class Wrappers:
    """In a whole environment, only the wrappers of CUDA and MPI are looked for."""

    def __init__(self, scene: Scene):
        self._scene, self._thorough = scene, not scene.target.is_environment
        self._is_api = functools.cache(_is_api)
        self._libraries = [item for item in scene.binaries if item.kind == "library"]

    def wrapped_by(self, process: Process) -> set[str]:
        """The C functions that a library exports and that belong to another."""
        wrapper = process.root
        if wrapper.kind != "library" or self._is_api(wrapper) or is_runtime(wrapper.name):
            return set()
        own = wrapper.export_names
        may_look_up = self._thorough or self._apis
        looks_up = may_look_up and any(name in wrapper.imported for name in _LOOKUPS)
        shadowed = _shadowed(process) if self._thorough else set()
        matters = self._thorough and (looks_up or shadowed or wrapper.exported.starting(*_APIS))
        typed = bool(matters) and self._scene.type_source.has_debug_information(wrapper)
        any_owner = typed or (self._thorough and looks_up)
        apis = [*filter(self._is_api, process.loaded[1:]), *(self._apis if looks_up else ())]
        known = {name for api in apis for name in own & api.export_names}
        known.update(wrapper.exported.starting(*_APIS) if any_owner else ())
        names = set(filter(provider_of_symbol, known))
        if any_owner:
            names |= shadowed
        if any_owner and looks_up:  # the owner need not be installed, only its header
            names |= _spelled(wrapper, own if typed else own & self._shared)
        names = {n for n in names if n == n.strip("_") and f"__interceptor_{n}" not in own}
        for library in self._scene.c_library() if names else ():
            names -= library.export_names & names  # whose prototypes depend on feature macros
        symbols = wrapper.contents.exports_named(names) if names else ()
        return {symbol.name for symbol in symbols if symbol.kind == "function"}

    @functools.cached_property
    def _apis(self) -> list[Binary]:
        return list(filter(self._is_api, self._libraries))

    @functools.cached_property
    def _shared(self) -> set[str]:
        """The names that several of the target's libraries export."""
        seen: set[str] = set()
        shared: set[str] = set()
        for library in {b.name: b for b in self._libraries if not is_runtime(b.name)}.values():
            shared |= seen.intersection(library.export_names)
            seen.update(library.export_names)
        return shared


def is_sure(process: Process, name: str) -> bool:
    """Whether it does stand in for that function, rather than only hold its name."""
    wrapper = process.root
    # Symbol versions keep two libraries' functions of one name apart.
    if provider_of_symbol(name) or (not wrapper.versions_defined and name in _shadowed(process)):
        return True
    sites = calls.calls_to_imports(wrapper, _LOOKUPS)
    asked = (constant(wrapper, arguments(wrapper, site)[1]) for site in sites)
    return any(text.startswith(f"{name}\0".encode()) for text in asked)


@functools.cache
def is_runtime(library: str) -> bool:
    """Whether it is the C library or comes with a compiler."""
    provider = provider_of_library(library)
    return system.is_glibc(library) or bool(provider and provider.runtime)


def _is_api(library: Binary) -> bool:
    """Whether it is one of the libraries that tools wrap: CUDA's and MPI's."""
    provider = provider_of_library(library.name)
    is_named = mpi.family_of_library(library.name) or (provider and provider.family == "cuda")
    return bool(is_named or (mpi.family_of_exports(library.export_names) and is_mpi(library)))


def _shadowed(process: Process) -> set[str]:
    """Its names that a library which it loads has too."""
    wrapper = process.root
    owners = (b for b in process.loaded[1:] if b.name != wrapper.name and not is_runtime(b.name))
    return {name for owner in owners for name in wrapper.export_names & owner.export_names}


def _spelled(binary: Binary, names: Set[str]) -> set[str]:
    """Those that are strings in it. The linker may keep one as the end of a longer string."""
    names = {name for name in names if not name.startswith("_")}
    text = binary.section(".rodata") or binary.section("__cstring")
    if not names or not text:
        return set()
    from ahocorasick_rs import BytesAhoCorasick, Implementation

    words = [name for name in names if _WORD.fullmatch(name)]
    ends = [f"{word}\0".encode() for word in words]
    search = BytesAhoCorasick(ends, implementation=Implementation.ContiguousNFA)
    data = text.data[:_MOST_TEXT]
    found = search.find_matches_as_indexes(data, overlapping=True)
    # One letter alone is any string's.
    return {words[n] for n, at, end in found if end - at > 2 or _follows_letter(data, at)}


def _follows_letter(data: memoryview, at: int) -> bool:
    return bool(at and _WORD.match(chr(data[at - 1])))
