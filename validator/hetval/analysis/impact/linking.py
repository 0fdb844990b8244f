"""What the changes do to one binary, by what it loads and imports."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from hetval.analysis.abi.names import is_mangled
from hetval.analysis.abi.pairing import stem
from hetval.analysis.abi.reach import UNTYPED
from hetval.analysis.excuses.leaked_runtime import leaked
from hetval.analysis.impact.changes import NO_TYPES, UNSEEN, Changes, Fate, Pair
from hetval.analysis.symbols.names import demangle, listed
from hetval.groups import distinct
from hetval.knowledge.providers import provider_of_library
from hetval.knowledge.system import is_glibc
from hetval.model.abi import Export
from hetval.model.binary import Binary, Symbol
from hetval.model.impact import Effect, Hit, Witness
from hetval.model.types import Type

_KINDS = {"function": "a function", "object": "a variable", "tls": "thread-local"}
_OPENERS = {"dlopen", "dlmopen", "dlsym", "dlvsym", "lt_dlsym", "g_module_symbol"}


class Import(NamedTuple):
    """A symbol that a binary takes from the old release."""

    symbol: Symbol
    pair: Pair
    export: Export
    fate: Fate
    doubt: str = ""  # why it may not come from there, or not be needed


class Linking:
    """One binary beside the old release. See `use_of` for `is_idle`."""

    def __init__(self, binary: Binary, changes: Changes, witness: Witness, is_idle: bool):
        self._is_idle = is_idle
        self.binary, self._changes, self._witness = binary, changes, witness
        self.needed = tuple(name.rpartition("/")[2] for name in binary.needed)
        found = {name: changes.named(name, binary.machine) for name in self.needed}
        self.links = {name: pair for name, pair in found.items() if pair}
        self._loaded = {name for pair in self.links.values() for name in pair.loads}
        others = [name for name in self.needed if name not in self.links]
        self.siblings = [name for name in others if stem(name) in changes.stems]  # other releases
        self.strangers = tuple(n for n in others if n not in self.siblings and not _is_runtime(n))

    @cached_property
    def imports(self) -> list[Import]:
        """Those that it is linked to, and those that it may look up by name."""
        if self.siblings and not self.links:
            return []
        offered = self._changes.exports
        found = [self._bound(symbol) for symbol in self.binary.imports if symbol.name in offered]
        if self.looks_up:
            named = offered.keys() & self._witness.strings() - self.binary.export_names
            named -= {symbol.name for symbol in self.binary.imports}
            found += [self._bound(Symbol(name), "it may be for dlsym") for name in sorted(named)]
        return [*filter(None, found), *self._shared()]

    def _shared(self) -> Iterator[Import]:
        """What both define, as a common block or a replaced handler. The loader picks one."""
        binary = self.binary
        both = self._changes.exports.keys() & binary.export_names if self.links else set()
        both -= {symbol.name for symbol in binary.imports} if both else both
        for symbol in (s for s in binary.exports if s.name in both) if both else ():
            item = None if is_mangled(symbol.name) else self._bound(symbol._replace(version=""))
            if item and item.fate.successor and item.pair.old.name in self._loaded:
                yield item

    @cached_property
    def looks_up(self) -> bool:
        """Whether it finds libraries or symbols while it runs."""
        return any(symbol.name in _OPENERS for symbol in self.binary.imports)

    @cached_property
    def opens(self) -> list[str]:
        """The library's names in the data of a binary that can open one."""
        if not self.looks_up or self.links or self.siblings:
            return []
        names = (name for name in self._witness.strings() if name.startswith("lib") or "." in name)
        return sorted(name for name in names if stem(name) in self._changes.stems)

    @cached_property
    def pairs(self) -> tuple[Pair, ...]:
        """The libraries that it uses. A name in its data alone does not show that."""
        opened = (p for p in self._changes.pairs if stem(p.old.name) in map(stem, self.opens))
        named = {symbol.name for symbol in self.binary.imports}
        sure = (item.pair for item in self.imports if item.symbol.name in named)
        looked_up = (item.pair for item in self.imports if not self.strangers)
        return distinct(self.links.values(), opened, sure, looked_up)

    def hits(self) -> Iterator[Hit]:
        """From the loader's first step to the types behind each import."""
        yield from self._loading()
        for item in self.imports:
            yield from self._binding(item)
        yield from self._typed()

    def untyped_import(self) -> str:
        """One through which any record may travel."""
        for item in self.imports:
            if any(effect in (UNTYPED, NO_TYPES) for effect, _ in item.fate.effects):
                return item.symbol.name
        return ""

    def _bound(self, symbol: Symbol, doubt: str = "") -> Import | None:
        machine, source = self.binary.machine, symbol.library.rpartition("/")[2]
        if source and not self._changes.named(source, machine):
            return None
        offers = [
            (pair, export)
            for pair, export in self._changes.exports[symbol.name]
            if pair.old.machine == machine and symbol.version in ("", export.version)
        ]
        if not offers:
            return None
        pair, export = max(offers, key=lambda x: (x[0].old.name in self._loaded, x[1].default))
        if pair.old.name not in self._loaded:
            if symbol.weak or pair.privacy.copies.is_borrowed(export) or leaked([export], pair.old):
                return None
            if self.strangers:
                doubt = doubt or f"it may come from {listed(self.strangers, 3)} instead"
        fate = pair.fate(export)
        asked = export._replace(version=symbol.version)
        heirs = (other.successor(asked) for other in (pair, *self.links.values()) if not source)
        if self.binary.format == "elf" and symbol.version:  # any loaded library may have it
            heirs = (other.successor(asked) for other in self.links.values())
        if not fate.successor and (heir := next(filter(None, heirs), None)):
            fate = Fate(heir, ((NO_TYPES, None),))
        return Import(symbol, pair, export, fate, doubt)

    def _loading(self) -> Iterator[Hit]:
        machine, present = self.binary.machine, self._changes.new_names
        optional = {name.rpartition("/")[2] for name in self.binary.optional}
        for name, pair in self.links.items():
            if (name, machine) not in present:
                fate = f"is now {pair.new.name}" if pair.new else "the new release does not have"
                yield Hit(
                    "unknown" if name in optional else "breaks", f"needs {name}, which {fate}"
                )
            elif pair.new and pair.new.versions_defined:
                asked = set(self.binary.versions_needed.get(name, ()))
                for version in sorted(asked.difference(pair.new.versions_defined)):
                    yield Hit("breaks", f"needs version {version} of {name}, which is gone")
        for name in self.siblings:
            if (name, machine) not in present:
                yield Hit("unknown", f"needs {name}, which neither release has for {machine}")
        if self._is_idle and self.looks_up and not self.pairs and self._changes.differ:
            yield Hit("unknown", "opens libraries as it runs, and does not show which")
        for name in self.opens:
            if self._changes.named(name, machine) and (name, machine) not in present:
                yield Hit("unknown", f"may open {name}, which the new release does not have")
        if self.opens and not self.imports and self._changes.differ:
            yield Hit("unknown", f"may open {self.opens[0]}, and does not show what it takes there")

    def _binding(self, item: Import) -> Iterator[Hit]:
        old, new = item.export, item.fate.successor
        name = demangle(old.name) + f"@{item.symbol.version}" * bool(item.symbol.version)
        doubt = item.doubt
        if not new:
            if item.symbol.weak:
                doubt = "it is a weak reference, which may be tested first"
            elif item.pair.privacy.copies.is_borrowed(old) or leaked([old], item.pair.old):
                doubt = "a compiler's runtime may have it too"
            elif item.pair.unseen:
                doubt = f"the newly re-exported {listed(item.pair.unseen)} may have it"
            if item.pair.new:
                yield _hit(f"imports {name}, which was removed", doubt)._replace(missing=old.name)
        elif old.kind != new.kind and "other" not in (old.kind, new.kind):
            kinds = f"was {_KINDS[old.kind]} and is now {_KINDS[new.kind]}"
            yield _hit(f"imports {name}, which {kinds}", doubt)
        elif old.size and new.size and old.size != new.size:
            # A program holds a copy of the old size; a library reads the variable in place.
            if not item.symbol.address:
                doubt = doubt or "it holds no copy, and may not rely on the size"
            yield _hit(f"imports {name}, which went from {old.size} to {new.size} bytes", doubt)

    def _typed(self) -> Iterator[Hit]:
        reaching: dict[tuple[Effect, bool], list[str]] = defaultdict(list)
        for item in self.imports:
            for effect, through in item.fate.effects:
                if effect is not UNTYPED:
                    spared = item.doubt or (through and self._may_be_spared(effect, through))
                    reaching[effect, effect.certain and not spared].append(item.symbol.name)
        for (effect, certain), symbols in reaching.items():
            names = _listed(symbols)
            if effect in (NO_TYPES, UNSEEN):
                blind = (item for item in self.imports if (effect, None) in item.fate.effects)
                if not all(item.pair.has_same_code(item.export) for item in blind):
                    yield Hit("unknown", f"imports {names}, for which {effect.text}")
            elif certain:
                yield Hit("breaks", f"imports {names} -> {effect.text}", bool(effect.names))
            elif (effect, True) not in reaching:
                text = f"imports {names}, and may rely on what changed behind it -> {effect.text}"
                yield Hit("unknown", text, bool(effect.names))

    def _may_be_spared(self, effect: Effect, record: Type) -> bool:
        """Whether the library makes the record, so that this binary may never look inside."""
        gives, takes, classes, made = self._records
        if record.name not in gives or record.name in made:
            return False
        is_interface = record.virtuals and record.name not in classes
        return effect.if_made or (record.name in takes and not is_interface)

    @cached_property
    def _records(self) -> tuple[set[str], set[str], set[str], set[str]]:
        """Those that it is given, those that it passes, and its methods' and constructors'."""
        fates = [item.fate for item in self.imports]
        return (
            {name for fate in fates for name in fate.gives},
            {name for fate in fates for name in fate.takes},
            {fate.of_class for fate in fates},
            {fate.of_class for fate in fates if fate.constructs},
        )


def _hit(text: str, doubt: str) -> Hit:
    return Hit("unknown", f"{text}; {doubt}") if doubt else Hit("breaks", text)


def _listed(symbols: Iterable[str]) -> str:
    return listed(distinct(map(demangle, symbols)), 6)


def _is_runtime(name: str) -> bool:
    """The system's and the compilers' libraries know nothing of any other."""
    provider = provider_of_library(name)
    return is_glibc(name) or name.startswith("libSystem.") or bool(provider and provider.runtime)
