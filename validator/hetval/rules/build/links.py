"""A log's undefined symbols, handed to the diagnosis that `check` uses."""

from collections.abc import Iterator
from dataclasses import replace

from hetval.analysis.logs.case import Case
from hetval.analysis.symbols.diagnosis import provider_of
from hetval.analysis.symbols.evidence import Definer, Definitions
from hetval.analysis.symbols.names import demangle
from hetval.groups import group
from hetval.knowledge import mpi
from hetval.knowledge.cuda_removals import removed_function
from hetval.knowledge.providers import MPI, provider_of_library
from hetval.model.log import Message
from hetval.model.report import Finding
from hetval.rules.build import loads
from hetval.rules.build.cuda_source import is_built_in
from hetval.rules.build.libraries import ONE_MPI, lacks_version, unfound_dependencies
from hetval.rules.package.mpi_mix import MPI_MIX
from hetval.rules.symbols.causes import diagnose_symbols
from hetval.rules.symbols.undefined import MISSING_RUNTIME, UNDEFINED_SYMBOL


def check(case: Case) -> Iterator[Finding]:
    """One finding for each cause of undefined symbols."""
    if device := list(case.log.of("device-function")):
        yield case.finding(
            UNDEFINED_SYMBOL,
            device,
            "device code calls a function from another file, without separate compilation",
            "Compile with nvcc -rdc=true (CUDA_SEPARABLE_COMPILATION in CMake), or define the "
            "function in a header.",
            dict.fromkeys(demangle(message.name) for message in device),
        )
    by_name = group(_causal(case), lambda message: message.name)
    first = {name: messages[0] for name, messages in by_name.items()}
    if foreign := _of_another_mpi(first):
        family = mpi.family_of_symbol(foreign[0].name) or "openmpi"
        yield case.finding(
            MPI_MIX,
            foreign,
            f"code compiled with {mpi.NAMES[family]}'s headers misses that MPI's own symbols: "
            "another MPI, or another version, is linked or loaded in its place",
            ONE_MPI,
            [message.name for message in foreign],
        )
        for message in foreign:
            del first[message.name]
    link = replace(
        case.link,
        loads=tuple(message.name for message in case.log.of("loaded")),
        macos=any(message.macos for message in first.values()),
        lines={name: message.line for name, message in first.items()},
    )
    by_line = {message.line: message for message in first.values()}
    for finding in diagnose_symbols(link, first, _definitions(case)):
        shown = by_line[finding.line or 0]
        if shown.kind == "unbound" and _is_guess(case, finding, shown):
            finding = loads.symbols(case, finding, shown)
        yield case.cite(finding, [shown])


def _is_guess(case: Case, finding: Finding, shown: Message) -> bool:
    """Whether the diagnosis took it for a forgotten -l flag, with nothing to show that it is."""
    provider = provider_of(shown.name)
    is_loaded = provider and any(provider.owns(m.name) for m in case.log.of("loaded"))
    is_proven = is_loaded or removed_function(shown.name) or case.definitions.exact(shown.name)
    is_respelled = case.definitions.spellings(shown.name)
    is_general = finding.rule in (UNDEFINED_SYMBOL.name, MISSING_RUNTIME.name)
    return is_general and not (is_proven or is_respelled or "device link" in finding.message)


def _causal(case: Case) -> Iterator[Message]:
    """The undefined symbols that no earlier failure accounts for."""
    log = case.log
    unfound = [*log.of("library"), *unfound_dependencies(log)]
    absent = {provider_of_library(m.name.replace("-l", "lib", 1)) for m in unfound} - {None}
    needers = {m.detail.rpartition("/")[2] for m in unfound_dependencies(log)}
    failures = [m.line for m in unfound] + [error.line for error in log.diagnostics]
    failed_at = min(failures, default=log.lines)
    for message in log.of("unlinked", "unbound"):
        if lacks_version(message) or message.file.rpartition("/")[2] in needers:
            continue
        is_cascade = message.line > failed_at and provider_of(message.name) in (None, *absent)
        if not is_cascade and not is_built_in(message.name):
            yield message


def _of_another_mpi(undefined: dict[str, Message]) -> list[Message]:
    """One MPI's own symbols, when the standard ones were all found: some other MPI has those."""
    standard = (name for name in undefined if not mpi.family_of_symbol(name))
    if any(name.upper().startswith(("MPI_", "PMPI_")) for name in standard):
        return []
    return [
        message
        for name, message in undefined.items()
        if mpi.family_of_symbol(name) and (provider_of(name) is MPI or name.startswith("ompi_f08_"))
    ]


def _definitions(case: Case) -> Definitions:
    """What was searched, and what the linker itself saw defined."""
    seen = group(case.log.of("defined"), lambda message: message.detail)
    if not seen:
        return case.definitions
    definers = [Definer(file, {message.name for message in same}) for file, same in seen.items()]
    return Definitions(lambda: (*case.definitions.definers, *definers))
