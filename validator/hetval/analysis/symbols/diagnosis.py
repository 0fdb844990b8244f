"""From missing names to their causes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from hetval.analysis.symbols import spellings
from hetval.analysis.symbols.evidence import Definer, Definition, Definitions, Link
from hetval.analysis.symbols.names import bare, demangle, is_cxx
from hetval.groups import group
from hetval.knowledge import providers
from hetval.knowledge.cuda_removals import Removal, removed_function
from hetval.knowledge.providers import Provider, provider_of_symbol

_CXX_RUNTIMES = {providers.LIBSTDCXX, providers.LIBCXX}
_DEVICE_LINK = ("__cudaRegisterLinkedBinary", "__fatbinwrap_", "__hip_fatbin", "__hip_gpubin")


_FORMS = {
    "width": spellings.other_width,
    "string": spellings.other_string_abi,
    "decoration": spellings.other_decoration,
    "linkage": spellings.other_linkage,
}


class Cause(NamedTuple):
    """Why some names are undefined."""

    kind: str  # removed, unlinked, ilp64, device-link, unknown, or one of `_FORMS`
    names: Sequence[str]
    provider: Provider | None = None  # the well-known library that is not linked
    definer: Definer | None = None  # the file that defines them
    found: Mapping[str, Definition] | None = None  # each under another spelling
    removals: Mapping[str, Removal] | None = None


Explained = Iterator[Cause]


def diagnose(link: Link, names: Iterable[str], definitions: Definitions) -> Explained:
    """The causes, the most specific first."""
    case = _Case(link, names, definitions)
    steps = case.removed, case.runtimes, case.respelled_in_loaded, case.defined, case.respelled
    for step in (*steps, case.known, case.unknown):
        for cause in list(step()) if case.left else ():
            yield cause
            for name in cause.names:
                del case.left[name]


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
        for names in group(gone, lambda name: gone[name].version).values():
            yield Cause("removed", names, removals={name: gone[name] for name in names})

    def runtimes(self) -> Explained:
        """A runtime's names. Other libraries export stray copies, which are no answer."""
        for provider, names in self._by_provider().items():
            if provider.runtime:
                yield Cause("unlinked", names, provider)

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
            yield Cause("unlinked", names, provider, best)
            definers = {name: found for name, found in definers.items() if best not in found}

    def respelled(self) -> Explained:
        """Some file in the environment has the name in another form."""
        return self._respelled(lambda definer: True)

    def known(self) -> Explained:
        """Names of the libraries that we know without seeing them."""
        wide = [name for name in self.left if spellings.is_ilp64_routine(name)]
        if wide:
            yield Cause("ilp64", wide)
        device = [name for name in self.left if name.startswith(_DEVICE_LINK)]
        if device:
            yield Cause("device-link", device)
        for provider, names in self._by_provider().items():
            if names := [name for name in names if name not in wide]:
                yield Cause("unlinked", names, provider)

    def unknown(self) -> Explained:
        """The rest."""
        yield Cause("unknown", list(self.left))

    def _by_provider(self) -> dict[Provider, list[str]]:
        groups = group(self.left, self.left.get)
        return {provider: names for provider, names in groups.items() if provider}

    def _respelled(self, accept: Callable[[Definer], bool]) -> Explained:
        groups: dict[tuple[str, Definer], dict[str, Definition]] = defaultdict(dict)
        for name, provider in self.left.items() if self.definitions.definers else ():
            # `cudamalloc_` is somebody's Fortran wrapper, not cudaMalloc misspelled.
            for kind in ["width"] if provider and not name.endswith("_") else _FORMS:
                found = _FORMS[kind](name, self.definitions)
                if found and accept(found.definer):
                    groups[kind, found.definer][name] = found
                    break
        for (kind, _), same in groups.items():
            yield Cause(kind, list(same), found=same)


def provider_of(name: str) -> Provider | None:
    """Who is known to define a name, mangled or demangled."""
    return provider_of_symbol(bare(name) if is_cxx(name) and not name.startswith("_Z") else name)
