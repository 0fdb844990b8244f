"""A library leaves symbols undefined so that its consumer can supply them."""

from collections.abc import Iterator

from hetval.analysis.loading.bindings import defined_in
from hetval.analysis.loading.hosts import Hosts, Loan
from hetval.knowledge.providers import family_of, library_stem
from hetval.model.binary import Binary, Symbols
from hetval.model.rule import Excuse
from hetval.model.scene import Scene

LEFT_TO_CONSUMER = Excuse(
    "left-to-consumer",
    "A library that has `main` leaves the other half of the program to lex, yacc or a Fortran "
    "compiler. A profiler wraps `PMPI_*`, and is put before a program's MPI. A library that calls "
    "any BLAS ships a default beside it, as GSL does; only the default's name shows that, so it "
    "remains a warning.",
    risk="it can't be opened by itself: it leaves BLAS for its consumer to link",
    fix="Nothing, if that is meant and its .pc file says so. Otherwise link a BLAS.",
)

_OTHER_HALVES = ("yylex", "yyparse", "MAIN__")


def lend(hosts: Hosts, library: Binary, symbols: Symbols) -> Iterator[Loan]:
    """The symbols that are the consumer's to provide."""
    if "main" in library.export_names:
        halves = tuple(symbol for symbol in symbols if symbol.name in _OTHER_HALVES)
        yield Loan(
            LEFT_TO_CONSUMER, halves, "it has `main`, so the program's other half defines", True
        )
    wrapped = (symbol.name[1:] for symbol in symbols if symbol.name.startswith("PMPI_"))
    if not library.export_names.isdisjoint(wrapped):
        calls = tuple(symbol for symbol in symbols if family_of(symbol.name) == "mpi")
        yield Loan(LEFT_TO_CONSUMER, calls, "it is a profiler, so the program's MPI defines", True)
    yield Loan(
        LEFT_TO_CONSUMER, in_default(hosts.scene, library, symbols), "its default BLAS defines"
    )


def in_default(scene: Scene, library: Binary, symbols: Symbols) -> Symbols:
    """Those that the BLAS named after the library has, as libgslcblas is after libgsl."""
    blas = tuple(symbol for symbol in symbols if family_of(symbol.name) in ("blas", "lapack"))
    names = [library_stem(library.name) + ending for ending in ("cblas", "blas", "lapack")]
    others = (*scene.binaries, *scene.surroundings()) if blas else ()
    return defined_in((other for other in others if library_stem(other.name) in names), blas)
