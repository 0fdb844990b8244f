"""What a compiler makes of one package's headers, in C and in C++."""

import posixpath
import re
from functools import cached_property

from hetval.analysis.abi import names
from hetval.analysis.symbols.names import bare, demangle
from hetval.errors import UnavailableError
from hetval.facts.headers.catalog import BODY, WORD, Headers
from hetval.facts.headers.constants import constant
from hetval.facts.headers.probe import Probe, Probed, ProbeError, find_compiler
from hetval.facts.headers.variables import constant_variables, written_constants
from hetval.groups import distinct
from hetval.model.abi import Declared, Export, Macro
from hetval.model.target import Target
from hetval.model.types import RECORDS, Type

_DEFINITION = re.compile(r"\b(\w++)(?=\s*+(?:<[^;{}()]{0,200}>\s*)?\([^;{}]{0,2000}+\{)")
_USE = re.compile(r"\b([A-Za-z_]\w*+)(\s*\()?")


class Reading:
    """The headers, compiled once for all the package's symbols."""

    def __init__(self, target: Target, headers: Headers, symbols: set[str], types: list[Type]):
        self._target, self._headers, self._types = target, headers, types
        self._probed, self._probes, self._problems = Probed(), list[Probe](), list[str]()
        self._expansions: dict[str, str] = {}
        self.rows, self.enums = self._probed.rows, self._probed.enums
        self.others = self._probed.others
        parts = {part for name in symbols if headers.hidden for part in names.parse(name).parts}
        self._hidden = [path for path, words in headers.hidden.items() if words & parts]
        self._hidden_words = {word for path in self._hidden for word in headers.hidden[path]}
        first = len(types)
        plain = sorted(name for name in symbols if not names.is_mangled(name))
        if plain:
            self._run("c", plain)
        # What C could not read may be C++, even with C linkage.
        all_c = all(path.suffix == ".h" for path in headers.entry_points + self._hidden)
        unread = symbols.difference(plain if all_c and not self._probed.failed else self.rows)
        if wanted := sorted(filter(self.may_be_cxx, unread)):
            self._run("c++", wanted)
        tagged = [row for row in types[first:] if row.kind in (*RECORDS, "enum") and row.name]
        bodies = [row for row in tagged if row.size is not None]
        hidden = {path.name for path in self._hidden}
        public = {row.name for row in bodies if posixpath.basename(row.file) not in hidden}
        self.defined = public | headers.defined
        declared = {row.name for row in tagged} - {row.name for row in bodies} - self.defined
        self.opaque = {name for name in declared if not self._has_guarded_body(name)}

    @cached_property
    def problem(self) -> str:
        """Why some headers went unread, if any did."""
        failed = [f"{path.name} ({why})" for path, why in self._probed.failed.items()]
        why = f"they don't compile: {'; '.join(failed[:3])}" if failed else ""
        return next(iter(self._problems), why)

    def macros(self) -> tuple[Macro, ...]:
        """Each macro and constant that any header defines, with the value that a program sees."""
        rows = self.others + self.enums
        values = dict(item for row in rows for item in self._types[row].enumerators)
        texts, written = self._headers.macros, written_constants(self._headers.text)
        expansions = self._headers.sure_macros(self._probed.failed) | self._expansions

        def uses(text: str) -> tuple[str, ...]:
            words = _USE.findall(text)
            return distinct(
                word for word, call in words if call or word in texts or word in written
            )

        found = {
            name: Macro(name, constant(expansions.get(name, ""), values), uses(text))
            for name, text in texts.items()
        }
        for name, last, value in constant_variables(self._probed.source, written, values):
            if name not in found or not found[name].value:
                found[name] = Macro(name, value, uses(written[last]))
        return tuple(found.values())

    def may_be_cxx(self, symbol: str) -> bool:
        """Whether the headers have all the words of a name."""
        parts = names.parse(symbol).parts
        return bool(parts) and self._headers.words.issuperset(parts) and parts[0] != "std"

    def declared(self, export: Export) -> Declared:
        """What the headers say of a symbol."""
        name, mangled = names.parse(export.name), names.is_mangled(export.name)
        if name.template and self._is_instantiated(export.name):
            return "instantiated"
        hidden = mangled and not self.opaque.isdisjoint(name.scopes)
        if hidden or not all(map(self._mentions, name.parts)):
            return "absent" if self._probed.words else "unknown"
        if self._is_namesake(export):
            return "unmentioned"
        inline = (
            mangled and export.weak and self._probed.words and not self._lacks_body(export.name)
        )
        if inline:
            return "inline"
        return "declared" if self._hidden_words.isdisjoint(name.parts) else "unmentioned"

    def may_hide(self, symbol: str) -> bool:
        """Whether macros could make its name, in a configuration that was not tried."""
        words = (part for part in names.parse(symbol).parts if part not in self._headers.words)
        unknown = [word for word in words if word not in self._probed.words]
        return bool(unknown) and all(map(self._headers.may_paste, unknown))

    def _is_namesake(self, export: Export) -> bool:
        """Whether the headers have a C function's name only as that of a member or a parameter."""
        if export.kind != "function" or export.version or export.name in self.rows or self.problem:
            return False
        return export.name in self._probed.words and export.name not in self._headers.called

    def _mentions(self, word: str) -> bool:
        if word in self._headers.words or word in self._probed.words:
            return True
        return self._headers.may_paste(word) and word in self._pasted

    @cached_property
    def _pasted(self) -> set[str]:
        try:
            return self._probes[0].pasted_words() if self._probes else set()
        except ProbeError:
            return set()

    def _has_guarded_body(self, name: str) -> bool:
        """Whether it is defined under an `#if` that did not hold."""
        last = name.rpartition("::")[2]
        return last in self._headers.defined and last not in self._compiled_bodies

    @cached_property
    def _compiled_bodies(self) -> set[str]:
        return set(BODY.findall(self._probed.source))

    def _is_instantiated(self, symbol: str) -> bool:
        """Whether programs can't make their own copy of this instance of a public template."""
        if not self.may_be_cxx(symbol):
            return False
        text = demangle(symbol).rpartition(" for ")[2]
        if not self._probed.words.issuperset(WORD.findall(text)):
            return False
        of_member_template = ">(" in text and ">::" in text.partition("(")[0]
        if names.parse(symbol).parts[-1] in self._headers.instantiated and not of_member_template:
            return True
        return self._lacks_body(symbol)

    def _lacks_body(self, symbol: str) -> bool:
        """Whether it is an ordinary function, and no function of its name has a body."""
        if not self.may_be_cxx(symbol):
            return False
        text = demangle(symbol).rpartition(" for ")[2]
        *scopes, last = bare(text).split("::")
        ordinary = "(" in text and WORD.fullmatch(last) and last not in scopes
        return bool(ordinary) and last not in self._defined_inline

    @cached_property
    def _defined_inline(self) -> set[str]:
        return set(_DEFINITION.findall(self._probed.source))

    def _run(self, language: str, symbols: list[str]) -> None:
        roots = dict.fromkeys(package.root for package in self._target.packages)
        others = [up / "include" for root in roots for up in (root, *root.glob("targets/*"))]
        try:
            command = [*self._compiler(language), *(f"-I{path}" for path in others)]
            probe = Probe(self._headers, language, command, self._hidden)
            macros = (
                name
                for name, text in self._headers.macros.items()
                if name not in self._expansions and text.count("(") == text.count(")")
            )
            probed = probe.run(symbols, self._types, macros)
            self._expansions |= probed.expansions
            self._probes.append(probe)
        except (ProbeError, UnavailableError) as error:
            self._problems.append(f"they could not be compiled as {language.upper()}: {error}")
            probed = Probed(failed=dict.fromkeys(self._headers.entry_points, str(error)))
        self._probed.rows.update(probed.rows)
        self._probed.enums += probed.enums
        self._probed.others += probed.others
        self._probed.words |= probed.words
        self._probed.failed, self._probed.source = probed.failed, probed.source

    def _compiler(self, language: str) -> list[str]:
        if command := find_compiler(language) or self._target.packager.compiler():
            return command
        raise ProbeError("there is no compiler on the PATH, nor one that CC or CXX names")
