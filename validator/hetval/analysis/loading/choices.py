"""Symbols that a library leaves undefined so that its consumer can choose their provider."""

import functools
from pathlib import Path

from hetval.analysis.loading.bindings import Bindings, not_in
from hetval.knowledge.providers import library_stem, provider_of_symbol
from hetval.model.binary import Binary, Symbol
from hetval.model.scene import Scene

Symbols = tuple[Symbol, ...]

_OTHER_HALVES = ("yylex", "yyparse", "MAIN__")  # what lex, yacc and Fortran compilers write


class Choices:
    """Recognises a default that ships beside a library, and a library that comes in layers."""

    def __init__(self, scene: Scene, bindings: Bindings):
        self._scene = scene
        self._bindings = bindings
        self._layers = functools.cache(self._find_layers)

    def not_chosen_later(self, library: Binary, symbols: Symbols) -> Symbols:
        """Without the symbols that are the consumer's to provide."""
        if self._is_layer(library):  # the consumer links them, with their runtimes and MPI
            return tuple(symbol for symbol in symbols if _provider(symbol) == "cuda")
        if "main" in library.export_names:  # half of a program, as flex's libfl is
            symbols = tuple(symbol for symbol in symbols if symbol.name not in _OTHER_HALVES)
        wrapped = (s.name[1:] for s in symbols if s.name.startswith("PMPI_"))
        if not library.export_names.isdisjoint(wrapped):  # a profiler, put before a program's MPI
            symbols = tuple(symbol for symbol in symbols if _provider(symbol) != "mpi")
        return self.not_in_default(library, symbols)

    def not_in_default(self, library: Binary, symbols: Symbols) -> Symbols:
        """GSL calls any CBLAS, and ships libgslcblas for those who have no other."""
        blas = [symbol for symbol in symbols if _provider(symbol) in ("blas", "lapack")]
        if not blas:
            return symbols
        stem = library_stem(library.name)
        defaults = [
            other
            for other in (*self._scene.binaries, *self._scene.surroundings())
            if library_stem(other.name) in (f"{stem}cblas", f"{stem}blas", f"{stem}lapack")
        ]
        supplied = set(blas) - set(not_in(defaults, blas))
        return tuple(symbol for symbol in symbols if symbol not in supplied)

    def _is_layer(self, library: Binary) -> bool:
        """Whether it is one of a set `libNAME_*` whose members leave each other to the consumer."""
        prefix, underscore, _ = library.path.name.partition("_")
        layers = self._layers(library.path.parent, f"{prefix}_") if underscore else []
        names = {symbol.name for symbol in library.imports}
        return any(not names.isdisjoint(layer.export_names) for layer in layers)

    def _find_layers(self, folder: Path, prefix: str) -> list[Binary]:
        """The set, if two need each other and a third could take the place of one, as in MKL.

        No link flag could mend that.
        """
        wants = {
            process.root: {item.name for item in self._bindings.unresolved(process.root, process)}
            for process in (*self._scene.processes, *self._scene.neighbours())
            if process.root.path.name.startswith(prefix) and process.root.path.parent == folder
        }
        for core, names in wants.items():
            offered: set[str] = set()
            for layer, own_names in wants.items():
                if layer is not core and not core.export_names.isdisjoint(own_names):
                    lent = layer.export_names & names
                    if not offered.isdisjoint(lent):
                        return list(wants)
                    offered |= lent
        return []


def _provider(symbol: Symbol) -> str:
    provider = provider_of_symbol(symbol.name)
    return provider.spack if provider else ""
