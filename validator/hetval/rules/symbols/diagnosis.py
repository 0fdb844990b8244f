"""From missing names to their causes. One cause is one finding, and the most specific rule wins."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

from hetval.analysis.symbols.evidence import Definer, Definition, Definitions, Link
from hetval.analysis.symbols.names import bare, demangle, global_function, is_cxx
from hetval.knowledge import providers
from hetval.knowledge.cuda_removals import Removal, removed_function
from hetval.knowledge.providers import Provider, provider_of_library, provider_of_symbol
from hetval.model.report import Finding
from hetval.rules.symbols import fortran_mangling, integer_width, string_abi, undefined

Explained = Iterator[tuple[Finding, Iterable[str]]]
Finder = Callable[[str, Definitions], Definition | None]
Wording = Callable[[Link, Mapping[str, Definition]], Finding]

_CXX_RUNTIMES = {providers.LIBSTDCXX, providers.LIBCXX}
_DEVICE_LINK = ("__cudaRegisterLinkedBinary", "__fatbinwrap_")


def diagnose_symbols(
    link: Link, names: Iterable[str], definitions: Definitions | None = None
) -> list[Finding]:
    """Why these names, mangled or demangled, are undefined."""
    case = _Case(link, names, definitions or Definitions())
    findings = []
    for step in (
        case.removed,
        case.runtimes,
        case.respelled_in_loaded,
        case.defined,
        case.respelled,
        case.known,
        case.unknown,
    ):
        for finding, explained in list(step()) if case.left else ():
            findings.append(link.cite(finding, explained))
            for name in explained:
                del case.left[name]
    return findings


def diagnose_library(link: Link, needed: str, evidence: Iterable[str] = ()) -> Finding | None:
    """The finding for a library that is not found, if it is a compiler's runtime."""
    provider = provider_of_library(needed)
    if provider is None or not provider.runtime:
        return None
    return undefined.MISSING_RUNTIME.finding(
        link.subject,
        f"{needed.rpartition('/')[2]}, part of {provider.name}, is not found",
        evidence=evidence,
        fix=library_fix(link, needed),
    )


def library_fix(link: Link, needed: str) -> str:
    """How to get a library that is not found; empty if we don't know whose it is."""
    provider = provider_of_library(needed)
    if provider is None:
        return ""
    if provider.driver:
        return (
            "Run it where the NVIDIA driver is installed. To link without one, use the toolkit's "
            f"stubs folder with -L, but never in an RPATH.{undefined.recipe_line(link, provider)}"
        )
    return (
        f"Install the version of {provider.name} that has {needed.rpartition('/')[2]}, and put "
        f"its folder on the search path (-L, and the RPATH).{undefined.recipe_line(link, provider)}"
    )


class _Case:
    """The steps of a diagnosis. Each sees only the names that the earlier ones left."""

    def __init__(self, link: Link, names: Iterable[str], definitions: Definitions) -> None:
        self.link = link
        self.definitions = definitions
        self.left = {name: provider_of(name) for name in names}
        if link.log and not link.loads:
            self._doubt_cxx_runtime()
        self._merge_runtimes()

    def _doubt_cxx_runtime(self) -> None:
        """A log doesn't say what was linked, so an odd `std::` name alone blames nobody."""
        names = [name for name, known in self.left.items() if known in _CXX_RUNTIMES]
        patterns = (providers.CXX_STAPLES, providers.LATECOMERS)
        if not any(pattern.match(demangle(name)) for name in names for pattern in patterns):
            self.left |= dict.fromkeys(names)

    def _merge_runtimes(self) -> None:
        """Fold in the providers that come with another one, so that one flag is one finding."""
        present = set(self.left.values())
        same: dict[Provider | None, Provider] = {}
        if providers.LIBCXX in present or self._uses_libcxx():
            same[providers.LIBSTDCXX] = providers.LIBCXX
        if present & _CXX_RUNTIMES:
            same[providers.LIBGCC] = same.get(providers.LIBSTDCXX, providers.LIBSTDCXX)
        if providers.LIBOMP in present:
            same[providers.LIBGOMP] = providers.LIBOMP
        self.left = {name: same.get(known, known) for name, known in self.left.items()}

    def _uses_libcxx(self) -> bool:
        gnu = ("std::string", "std::basic_", "std::__cxx11", "std::ios_base", "std::cout")
        return self.link.macos and not any(demangle(name).startswith(gnu) for name in self.left)

    def removed(self) -> Explained:
        """Functions that CUDA dropped, unless cudart as a whole is missing."""
        gone = {name: removal for name in self.left if (removal := removed_function(name))}
        linked = any(map(providers.CUDART.owns, self.link.loads))
        others = [
            n for n, known in self.left.items() if known is providers.CUDART and n not in gone
        ]
        if not linked and (others or any(map(self.definitions.exact, gone))):
            return
        by_version: dict[str, dict[str, Removal]] = defaultdict(dict)
        for name, removal in gone.items():
            by_version[removal.version][name] = removal
        for removals in by_version.values():
            yield undefined.removed(self.link, removals), removals

    def runtimes(self) -> Explained:
        """A runtime's names. Other libraries export stray copies, which are no answer."""
        for provider, names in self._by_provider().items():
            if provider.runtime:
                yield undefined.not_linked(self.link, names, provider), names

    def respelled_in_loaded(self) -> Explained:
        """A loaded library has the name in another form: that is the one that was meant."""
        return self._respelled(self.link.has_loaded) if self.link.loads else iter(())

    def defined(self) -> Explained:
        """Names that files in the environment define, by the fewest and likeliest files."""
        definers = {name: found for name in self.left if (found := self.definitions.exact(name))}
        while definers:
            counts = Counter(definer for found in definers.values() for definer in found)
            wanted = {self.left[name] for name in definers} - {None}
            owner = {d: next((p for p in wanted if p and p.owns(d.file)), None) for d in counts}
            best = min(counts, key=lambda d: (not owner[d], -counts[d], d.rank))
            names = [name for name, found in definers.items() if best in found]
            provider = next((p for n in names if (p := self.left[n]) and p.owns(best.file)), None)
            if provider:
                yield undefined.not_linked(self.link, names, provider, best), names
            else:
                yield undefined.defined_in(self.link, names, best), names
            definers = {name: found for name, found in definers.items() if best not in found}

    def respelled(self) -> Explained:
        """Some file in the environment has the name in another form."""
        return self._respelled(lambda definer: True)

    def known(self) -> Explained:
        """Names of the libraries that we know without seeing them."""
        wide = [name for name in self.left if integer_width.is_ilp64_routine(name)]
        if wide:
            yield integer_width.unprovided(self.link, wide), wide
        device = [name for name in self.left if name.startswith(_DEVICE_LINK)]
        if device:
            yield undefined.not_device_linked(self.link, device), device
        for provider, names in self._by_provider().items():
            if names := [name for name in names if name not in wide]:
                yield undefined.not_linked(self.link, names, provider), names

    def unknown(self) -> Explained:
        """The rest."""
        names = list(self.left)
        yield undefined.unknown(self.link, names, bool(self.definitions.definers)), names

    def _by_provider(self) -> dict[Provider, list[str]]:
        groups = defaultdict(list)
        for name, provider in self.left.items():
            if provider:
                groups[provider].append(name)
        return groups

    def _respelled(self, accept: Callable[[Definer], bool]) -> Explained:
        forms: tuple[tuple[Finder, Wording], ...] = (
            (integer_width.find, integer_width.finding),
            (string_abi.find, string_abi.finding),
            (fortran_mangling.find, fortran_mangling.finding),
            (_other_linkage, undefined.other_linkage),
        )
        groups: dict[tuple[Wording, Definer], dict[str, Definition]] = defaultdict(dict)
        for name, provider in self.left.items() if self.definitions.definers else ():
            # `cudamalloc_` is somebody's Fortran wrapper, not cudaMalloc misspelled.
            for find, wording in forms[:1] if provider and not name.endswith("_") else forms:
                found = find(name, self.definitions)
                if found and accept(found.definer):
                    groups[wording, found.definer][name] = found
                    break
        for (wording, _), group in groups.items():
            yield wording(self.link, group), group


def provider_of(name: str) -> Provider | None:
    """Who is known to define a name, mangled or demangled."""
    return provider_of_symbol(bare(name) if is_cxx(name) and not name.startswith("_Z") else name)


def _other_linkage(name: str, definitions: Definitions) -> Definition | None:
    if is_cxx(name):
        plain = bare(demangle(name))
        return next((Definition(plain, definer) for definer in definitions.exact(plain)), None)
    return next((d for d in definitions.spellings(name) if global_function(d.name) == name), None)
