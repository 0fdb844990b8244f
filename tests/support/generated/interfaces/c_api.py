"""What a C or C++ library offers: its header, its source, and a program that uses all of it."""

from dataclasses import dataclass, field

from tests.support.generated.interfaces.c_types import (
    PRELUDE,
    Enum,
    Named,
    Signature,
    Slot,
    fill_members,
    meaning,
    show_members,
)
from tests.support.generated.interfaces.edits import by_key


@dataclass(eq=False)
class Function(Signature):
    template: bool = False  # the header declares it, and the library holds an instance
    declared: bool = True
    exported: bool = True
    version: str = ""  # if it is not the library's first

    def header(self):
        template = "template <int N> " * self.template
        return f"{template}{self.prototype(self.name)};\n" * self.declared

    def library(self):
        if self.template:
            instance = f"template {self.prototype(f'{self.name}<3>')};\n" * self.exported
            return f"template <int N> {self.definition(self.name)}{instance}"
        hidden = '__attribute__((visibility("hidden"))) ' * (not self.exported)
        return hidden + self.definition(self.name)

    def program(self):
        return self.call(self.name + "<3>" * self.template)


@dataclass(eq=False)
class Variable(Named):
    """The program writes it and the library reads it; then the other way."""

    value: Slot
    user: str
    storage: str = ""

    def slots(self):
        return [self.value]

    def header(self):
        return f"extern {self._declaration()};\nvoid {self.user}(void);\n"

    def library(self):
        body = self.value.show(self.name) + self.value.fill(self.name, 3)
        return f"{self._declaration()};\nvoid {self.user}(void) {{\n{body}}}\n"

    def program(self):
        return f"{self.value.fill(self.name, 4)}{self.user}();\n{self.value.show(self.name)}"

    def _declaration(self):
        return self.storage + self.value.type.declare(self.name)


@dataclass(eq=False)
class Choice(Named):
    """A function that is given each of some constants: an enum's, or macros."""

    constants: list
    enum: Enum | None = None
    as_int: bool = True
    form: str = "{}"  # how a macro's value is written

    def header(self):
        macros = (f"#define {c.name} {self.form.format(c.value)}\n" for c in self.constants)
        return f"{'' if self.enum else ''.join(macros)}{self._prototype()};\n"

    def library(self):
        return f"{self._prototype()} {{ see({self.key}, {meaning(self.constants, 'which')}); }}\n"

    def program(self):
        return "".join(f"{self.name}({constant.name});\n" for constant in self.constants)

    def _prototype(self):
        return f"void {self.name}({'int which' if self.as_int else self.enum.declare('which')})"


@dataclass(eq=False)
class Handle(Named):
    """A struct that only the library defines."""

    members: list
    opener: str
    user: str

    def header(self):
        own = f"struct {self.name}"
        return f"{own};\n{own} *{self.opener}(void);\nvoid {self.user}({own} *);\n"

    def definition(self):
        return f"struct {self.name} {{\n{''.join(m.member() for m in self.members)}}};\n"

    def library(self):
        own, fill = f"struct {self.name}", fill_members(self.members, "p", 5)
        return (
            f"{own} *{self.opener}(void) {{\nstatic {own} p[1];\n{fill}return p;\n}}\n"
            f"void {self.user}({own} *p) {{\n{show_members(self.members, 'p')}}}\n"
        )

    def program(self):
        return f"{self.user}({self.opener}());\n"


@dataclass(eq=False)
class Extensible(Named):
    """A struct whose first member says how much of it the caller has."""

    members: list
    extent: str
    user: str

    def header(self):
        members = "".join(m.member() for m in self.members)
        own = f"struct {self.name}"
        return (
            f"{own} {{\n  unsigned long {self.extent};\n{members}}};\nvoid {self.user}({own} *);\n"
        )

    def library(self):
        shown = (
            f"if (p->{self.extent} {self._test(index, m)}) {{ {m.show(m.within('p'))} }}\n"
            for index, m in enumerate(self.members)
        )
        return f"void {self.user}(struct {self.name} *p) {{\n{''.join(shown)}}}\n"

    def program(self):
        fill = f"p->{self.extent} = {self._extent()};\n{fill_members(self.members, 'p', 6)}"
        return f"{{\nstatic struct {self.name} p[1];\n{fill}{self.user}(p);\n}}\n"

    def _test(self, index, member):
        return f"> __builtin_offsetof(struct {self.name}, {member.name})"

    def _extent(self):
        last = self.members[-1].name
        return f"__builtin_offsetof(struct {self.name}, {last}) + sizeof p->{last}"


class Masked(Extensible):
    """The same, with a bit for each member."""

    def _test(self, index, member):
        return f"& {1 << index}"

    def _extent(self):
        return (1 << len(self.members)) - 1


@dataclass(eq=False)
class Class(Named):
    """A class with virtuals. The program derives from it, and calls one that the library made."""

    virtuals: list
    members: list
    bases: list
    abstract: bool
    maker: str
    driver: str
    destructor: bool = False
    virtual_bases: bool = False
    overrides: list = field(default_factory=list)
    methods: list = field(default_factory=list)

    def slots(self):
        return [*self.members, *(slot for method in self.virtuals for slot in method.slots())]

    def every(self, what):
        """Its own and its bases'."""
        return by_key([*getattr(self, what), *(x for b in self.bases for x in b.every(what))])

    def header(self):
        bases = ", ".join("virtual " * self.virtual_bases + base.name for base in self.bases)
        lines = [f"virtual ~{self.name}() {{}}"] * self.destructor
        lines += [f"virtual {v.prototype(v.name)}{' = 0' * self.abstract};" for v in self.virtuals]
        lines += [f"{method.prototype(method.name)};" for method in self.overrides + self.methods]
        body = "".join([*(f"  {line}\n" for line in lines), *(m.member() for m in self.members)])
        maker = f"{self.name} *{self.maker}();\n" * (not self.abstract)
        head = f"struct {self.name} {bases and ': ' + bases}"
        return f"{head} {{\n{body}}};\n{maker}void {self.driver}({self.name} *);\n"

    def library(self):
        own = self.overrides + self.methods + ([] if self.abstract else self.virtuals)
        code = "".join(method.definition(f"{self.name}::{method.name}") for method in own)
        if not self.abstract:
            code += f"{self.name} *{self.maker}() {{ return new {self.name}; }}\n"
        members = self.every("members")
        body = show_members(members, "p") + self._calls() + fill_members(members, "p", 7)
        return f"{code}void {self.driver}({self.name} *p) {{\n{body}}}\n"

    def program(self):
        members = self.every("members")
        own = "".join(v.definition(v.name, mark=1) for v in self.every("virtuals"))
        own += "virtual void mine() { see(0, 0); }\nchar guard[16] = {};\n"
        code = (
            f"{{\nstruct Mine : {self.name} {{\n{own}}};\nstatic Mine p[1];\n"
            f"{fill_members(members, 'p', 8)}{self.driver}(p);\n{show_members(members, 'p')}"
            f"for (char byte : p->guard) see(0, byte);\n}}\n"
        )
        made = f"{{\n{self.name} *p = {self.maker}();\n{self._calls()}}}\n"
        return code if self.abstract else code + made

    def _calls(self):
        def callee(method):
            reference = method.qualifier if "&" in method.qualifier else method.qualifier + "&"
            return f"static_cast<{self.name} {reference}>(*p).{method.name}"

        return "".join(method.call(callee(method)) for method in self.every("virtuals"))


@dataclass(eq=False)
class Api(Named):
    """Its name is its main header's."""

    cxx: bool
    types: list
    offers: list
    types_header: str  # the main one includes it
    private_header: str  # where the handles are defined, if not in the source
    namespace: str
    version: str  # of its symbols, if it has a version script
    release_macro: str
    release: int = 1
    macros_show: bool = True

    @property
    def suffix(self):
        return "cc" if self.cxx else "c"

    def all(self, *kinds):
        return [item for item in self.types + self.offers if isinstance(item, kinds)]

    def classes(self):
        return [item.name for item in self.all(Class)]

    def all_slots(self):
        slots = (slot for item in self.types + self.offers for slot in item.slots())
        return [slot for slot in slots if not (slot.fresh or slot.reserved)]

    def headers(self):
        types, offers = ("".join(x.header() for x in part) for part in (self.types, self.offers))
        start = f"#pragma once\n#define {self.release_macro} {self.release}\n"
        if not self.types_header:
            return {f"{self.name}.h": start + self._scoped(types + offers)}
        return {
            f"{self.name}.h": f"{start}#include <{self.types_header}.h>\n{self._scoped(offers)}",
            f"{self.types_header}.h": f"#pragma once\n{self._scoped(types)}",
        }

    def sources(self):
        files, private = {}, self._scoped("".join(h.definition() for h in self.all(Handle)))
        if self.private_header:
            files[f"{self.private_header}.h"] = private
            private = f'#include "{self.private_header}.h"\n'
        code = self._scoped("".join(item.library() for item in self.offers))
        files[f"lib.{self.suffix}"] = self._start() + private + code
        return files | ({"lib.map": self._version_script()} if self.version else {})

    def program(self):
        body = "".join(item.program() for item in self.offers)
        return f"{self._start()}int main(void) {{\n{body}return 0;\n}}\n"

    def _start(self):
        using = f"using namespace {self.namespace};\n" if self.namespace else ""
        helpers = "".join(item.helpers() for item in self.types)
        return f"#include <{self.name}.h>\n{using}{PRELUDE}{helpers}"

    def _scoped(self, code):
        return f"namespace {self.namespace} {{\n{code}}}\n" if self.namespace else code

    def _version_script(self):
        later = (f for f in self.all(Function) if f.version)
        nodes = (f"{f.version} {{ global: {f.name}; }} {self.version};\n" for f in later)
        return f"{self.version} {{ global: *; }};\n{''.join(nodes)}"
