"""A dependency lacks a function that may never be called."""

from hetval.analysis.excuses.left_to_consumer import in_default
from hetval.analysis.loading.hosts import Hosts, Loan
from hetval.model.binary import Binary, Symbols
from hetval.model.rule import Excuse

LAZY_CALL = Excuse(
    "lazy-call",
    "A library that the file loads lacks functions that are bound at their first call, so only "
    "those who make it call one are stopped. It remains a warning.",
)


def lazy(hosts: Hosts, library: Binary, symbols: Symbols) -> Loan | None:
    """Not a BLAS left to the consumer, nor in an outside library that loose files are run with."""
    scene = hosts.scene
    if library not in scene.own and not scene.target.packager.owns_files:
        return None
    if any(hosts.bindings.at_load(library, s) for s in symbols) or in_default(
        scene, library, symbols
    ):
        return None
    return Loan(LAZY_CALL, symbols, f"{library.name} fails only when it first calls")
