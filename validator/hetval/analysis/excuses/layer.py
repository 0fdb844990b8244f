"""A library comes in layers that the consumer chooses among."""

from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path

from hetval.analysis.loading.bindings import not_in, without
from hetval.analysis.loading.hosts import Hosts, Loan
from hetval.groups import group
from hetval.knowledge.providers import family_of, provider_of_symbol
from hetval.model.binary import Binary, Symbols
from hetval.model.rule import Excuse
from hetval.model.scene import Process

LAYER = Excuse(
    "layer",
    "Libraries named `libNAME_*` lie side by side, two need each other, and a third could take "
    "the place of one, as in MKL. No link flag could mend that: the consumer links its choice of "
    "them, with their runtimes and MPI. Their exports prove it. A symbol that is none of theirs "
    "remains a warning, and CUDA left unlinked is still an error.",
    risk="it is one of several layers that its consumer links, but none of them has these symbols",
    fix="Link the library that defines them, or tell consumers to.",
)


def lend(hosts: Hosts, library: Binary, symbols: Symbols) -> Iterator[Loan]:
    """All but CUDA's and ROCm's symbols, if it uses a layer of its set."""
    prefix, underscore, _ = library.path.name.partition("_")
    layers = hosts.once(_layers, hosts, library.path.parent, prefix) if underscore else []
    names = set(library.imported if layers else ())
    if any(not names.isdisjoint(layer.export_names) for layer in layers):
        lent = tuple(symbol for symbol in symbols if family_of(symbol.name) not in ("cuda", "rocm"))
        nowhere = not_in(
            [*layers, *hosts.scene.c_library()], [s for s in lent if not _is_consumers(s.name)]
        )
        why = f"the consumer's choice among {prefix}_* decides who defines"
        yield Loan(LAYER, without(lent, nowhere), why, proven=True)
        yield Loan(LAYER, nowhere, "its consumer may define")


def _is_consumers(symbol: str) -> bool:
    provider = provider_of_symbol(symbol)
    return bool(provider and (provider.runtime or provider.family in ("mpi", "openmpi")))


def _by_prefix(hosts: Hosts) -> dict[str, list[Process]]:
    named = (process for process in hosts.everyone if "_" in process.root.path.name)
    return group(named, lambda process: process.root.path.name.partition("_")[0])


def _layers(hosts: Hosts, folder: Path, prefix: str) -> list[Binary]:
    """The set, if two of it offer the same name to a third that they need in turn."""
    wants = {
        process.root: {symbol.name for symbol in hosts.undefined_in(process)}
        for process in hosts.once(_by_prefix, hosts).get(prefix, ())
        if process.root.path.parent == folder
    }
    wanting = group(((name, one) for one in wants for name in wants[one]), itemgetter(0))
    for core, names in wants.items():
        offered: set[str] = set()
        used = filter(wanting.__contains__, core.export_names if names else ())
        for layer in {layer for name in used for _, layer in wanting[name]} - {core}:
            lent = layer.export_names & names
            if not offered.isdisjoint(lent):
                return list(wants)
            offered |= lent
    return []
