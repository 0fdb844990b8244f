"""A library comes in layers that the consumer chooses among."""

from collections.abc import Iterator
from pathlib import Path

from hetval.analysis.loading.hosts import Hosts, Loan
from hetval.knowledge.providers import family_of
from hetval.model.binary import Binary, Symbols
from hetval.model.rule import Excuse

LAYER = Excuse(
    "layer",
    "Libraries named `libNAME_*` lie side by side, two need each other, and a third could take "
    "the place of one, as in MKL. No link flag could mend that: the consumer links its choice of "
    "them, with their runtimes and MPI. CUDA left unlinked is still reported.",
)


def lend(hosts: Hosts, library: Binary, symbols: Symbols) -> Iterator[Loan]:
    """All but CUDA's symbols, if it uses a layer of its set."""
    prefix, underscore, _ = library.path.name.partition("_")
    layers = hosts.once(_layers, hosts, library.path.parent, f"{prefix}_") if underscore else []
    names = {symbol.name for symbol in library.imports}
    if any(not names.isdisjoint(layer.export_names) for layer in layers):
        lent = tuple(symbol for symbol in symbols if family_of(symbol.name) != "cuda")
        yield Loan(LAYER, lent, f"the consumer's choice among {prefix}_* decides who defines")


def _layers(hosts: Hosts, folder: Path, prefix: str) -> list[Binary]:
    """The set, if two of it offer the same name to a third that they need in turn."""
    wants = {
        process.root: {symbol.name for symbol in hosts.undefined_in(process)}
        for process in hosts.everyone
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
