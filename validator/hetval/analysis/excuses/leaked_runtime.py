"""A library exported a piece of its compiler's runtime."""

import functools
import re
from collections.abc import Iterable

from hetval.knowledge.providers import PROVIDERS, provider_of_library, provider_of_symbol
from hetval.model.abi import Export, Library
from hetval.model.rule import Excuse

LEAKED_RUNTIME = Excuse(
    "leaked-runtime",
    "A symbol is gone that is named as a compiler's runtime names its own, such as libgfortran's, "
    "and that the library's headers don't declare. A static runtime left it there.",
    "It no longer exports symbols that seem to have leaked from a compiler's runtime.",
    "Programs that use them must load that runtime themselves, as they do if its compiler linked "
    "them. Hide such symbols with -Wl,--exclude-libs,ALL.",
)


def leaked(gone: Iterable[Export], library: Library) -> dict[Export, str]:
    """Those that are a runtime's, with its name. A runtime's own symbols are no leak."""
    found = {
        export: provider.name
        for export in gone
        if export.declared != "declared" and _runtimes_symbols().fullmatch(export.name)
        if (provider := provider_of_symbol(export.name)) and provider.runtime
    }
    return {} if not found or _is_runtime(library) else found


@functools.cache
def _runtimes_symbols() -> re.Pattern[str]:
    """Compiling every provider's pattern would be a tenth of a small comparison."""
    return re.compile("|".join(provider.symbols for provider in PROVIDERS if provider.runtime))


def _is_runtime(library: Library) -> bool:
    """By its name, or by having next to nothing else."""
    if provider := provider_of_library(library.name):
        return provider.runtime
    providers = [provider_of_symbol(export.name) for export in library.exports]
    return 10 * sum(bool(item and item.runtime) for item in providers) > 9 * len(providers)
