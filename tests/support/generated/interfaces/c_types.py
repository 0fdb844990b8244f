"""C and C++ types. Each writes the code that fills a value of it, and the code that shows one.

One side of a call fills and the other shows. What is shown depends on a thing's `key`, never on
its name or place, so the output changes only if the two sides disagree about the bytes. What an
edit adds is `fresh`: the library writes it, but does not show it.
"""

from dataclasses import dataclass, field

from tests.support.generated.interfaces.edits import by_key
from tests.support.generated.interfaces.names import number

# A value that needs all of the type's bits, and its sign.
SCALARS = {
    "signed char": "-120",
    "unsigned char": "130",
    "short": "-30000",
    "unsigned short": "40000",
    "int": "-2000000000",
    "unsigned": "3000000000u",
    "long": "-7000000000000000000",
    "unsigned long": "11000000000000000000ul",
    "float": "0.3f",
    "double": "0.7",
    "long double": "0.9L",
}
PRELUDE = """
#ifdef __cplusplus
extern "C"
#endif
int printf(const char *, ...);
static void see(int key, long double value) { printf("%d %.21Lg\\n", key, value); }
"""


@dataclass(eq=False)
class Named:
    name: str

    def __post_init__(self):
        self.key = number(self.name)

    def slots(self):
        return []

    def helpers(self):
        """Static functions, which the library and the program each have."""
        return ""

    def library(self):
        return ""

    def program(self):
        """Statements of the program's `main`."""
        return ""


@dataclass(eq=False)
class Slot(Named):
    """A place for a value: a member, a parameter, a result, or what a typedef names."""

    type: object
    bits: int = 0
    private: bool = False
    fresh: bool = False
    reserved: bool = False  # neither side touches it

    def declaration(self):
        return self.type.declare(self.name) + (f" : {self.bits}" if self.bits else "")

    def member(self):
        if not self.private:
            return f"  {self.declaration()};\n"
        reach = f"__attribute__((always_inline)) auto at{self.key}() {{ return &{self.name}; }}"
        return f"private:\n  {self.declaration()};\npublic:\n  {reach}\n"

    def within(self, pointer):
        return f"(*{pointer}->at{self.key}())" if self.private else f"{pointer}->{self.name}"

    def fill(self, place, salt):
        return self.type.fill(place, f"({salt} + {self.key})")

    def show(self, place):
        return self.type.show(place, self.key)


def fill_members(members, pointer, salt):
    return "".join(m.fill(m.within(pointer), salt) for m in by_key(members) if not m.reserved)


def show_members(members, pointer):
    shown = (m for m in by_key(members) if not (m.reserved or m.fresh))
    return "".join(m.show(m.within(pointer)) for m in shown)


@dataclass
class Scalar:
    spelling: str
    value: str  # stays when an edit changes the spelling
    spread: int = 97

    def declare(self, inner):
        return f"{self.spelling} {inner}"

    def fill(self, place, salt):
        return f"{place} = {self.value} + {salt} % {self.spread};\n"

    def show(self, place, key):
        return f"see({key}, {place});\n"


@dataclass
class Array:
    element: object
    length: int
    shown: int

    def declare(self, inner):
        return self.element.declare(f"{inner}[{self.length}]")

    def fill(self, place, salt):
        return _each(self.length, place, lambda at, i: self.element.fill(at, f"({salt} + {i})"))

    def show(self, place, key):
        return _each(min(self.length, self.shown), place, lambda at, _: self.element.show(at, key))


def _each(count, place, statement):
    i = f"i{place.count('[')}"
    return f"for (int {i} = 0; {i} < {count}; {i}++) {{ {statement(f'{place}[{i}]', i)} }}\n"


@dataclass
class Pointer:
    """To two elements, so that their size shows."""

    target: object
    const: bool = False

    def declare(self, inner):
        return self.target.declare(f"{'const ' * self.const}*{inner}")

    def fill(self, place, salt):
        pair, own = Array(self.target, 2, 2), "to" + "o" * len(place)
        return f"{{ static {pair.declare(own)}; {pair.fill(own, salt)} {place} = {own}; }}\n"

    def show(self, place, key):
        return Array(self.target, 2, 2).show(place, key)


@dataclass(eq=False)
class Typedef(Named):
    target: Slot

    def slots(self):
        return [self.target]

    def header(self):
        return f"typedef {self.target.type.declare(self.name)};\n"

    def declare(self, inner):
        return f"{self.name} {inner}"

    def fill(self, place, salt):
        return self.target.type.fill(place, salt)

    def show(self, place, key):
        return self.target.type.show(place, key)


@dataclass(eq=False)
class Constant(Named):
    value: int | None = None
    fresh: bool = False


def meaning(constants, place):
    """An expression for the key of the constant that `place` holds."""
    return "".join(f"{place} == {c.name} ? {c.key} : " for c in by_key(constants)) + "-1"


@dataclass(eq=False)
class Enum(Named):
    constants: list
    count: str = ""  # a last enumerator that nothing uses
    packed: bool = False

    def header(self):
        items = [c.name + ("" if c.value is None else f" = {c.value}") for c in self.constants]
        packed = "__attribute__((packed)) " * self.packed
        return f"enum {packed}{self.name} {{ {', '.join([*items, self.count])} }};\n"

    def declare(self, inner):
        return f"enum {self.name} {inner}"

    def fill(self, place, salt):
        first, second, *_ = by_key(self.constants)
        return f"{place} = {salt} % 2 ? {first.name} : {second.name};\n"

    def show(self, place, key):
        return f"see({key}, {meaning(self.constants, place)});\n"


@dataclass(eq=False)
class Record(Named):
    """A struct, or a union of which both sides use the oldest member."""

    keyword: str
    members: list
    bases: list = field(default_factory=list)
    argument: Slot | None = None  # it is a template, and this member's type is the argument
    attribute: str = ""
    extra: str = ""  # C++ members that hold no data

    def slots(self):
        return by_key(self.members)[:1] if self.keyword == "union" else self.members

    def header(self):
        members = (f"  T {m.name};\n" if m is self.argument else m.member() for m in self.members)
        bases = ", ".join(base.declare("").removeprefix("struct ") for base in self.bases)
        head = f"{self.keyword} {self.attribute} {self.name} {bases and ': ' + bases}"
        template = "template <class T> " if self.argument else ""
        return f"{template}{head} {{\n{''.join(members)}{self.extra}}};\n"

    def helpers(self):
        fill = "".join(f"fill{base.key}(p, salt);\n" for base in by_key(self.bases))
        show = "".join(f"show{base.key}(p);\n" for base in by_key(self.bases))
        fill += fill_members(self.slots(), "p", "salt")
        show += show_members(self.slots(), "p")
        return (
            f"static void fill{self.key}({self.declare('*p')}, int salt) {{\n{fill}}}\n"
            f"static void show{self.key}({self.declare('*p')}) {{\n{show}}}\n"
        )

    def declare(self, inner):
        argument = f"<{self.argument.type.declare('')}>" if self.argument else ""
        return f"{self.keyword} {self.name}{argument} {inner}"

    def fill(self, place, salt):
        return f"fill{self.key}(&{place}, {salt});\n"

    def show(self, place, key):
        return f"show{self.key}(({self.declare('*')})&{place});\n"


@dataclass(eq=False)
class Signature(Named):
    parameters: list
    result: Slot | None
    qualifier: str = ""  # of a method
    fresh: bool = False

    def slots(self):
        return [*self.parameters, *filter(None, [self.result])]

    def prototype(self, name):
        parameters = ", ".join(p.declaration() for p in self.parameters) or "void"
        head = f"{name}({parameters}){self.qualifier}"
        return self.result.type.declare(head) if self.result else f"void {head}"

    def definition(self, name, mark=0):
        """It shows who was called, and with what."""
        shown = "".join(p.show(p.name) for p in by_key(self.parameters))
        body = "" if self.fresh else f"see({self.key}, {mark});\n{shown}"
        if self.result:
            body += (
                f"static {self.result.type.declare('r')};\n{self.result.fill('r', 1)}return r;\n"
            )
        return f"{self.prototype(name)} {{\n{body}}}\n"

    def call(self, callee):
        own = {f"a{p.key}": p for p in self.parameters}
        code = "".join(f"static {p.type.declare(a)};\n{p.fill(a, 2)}" for a, p in own.items())
        call, result = f"{callee}({', '.join(own)});\n", f"r{self.key}"
        if self.result and not (self.fresh or self.result.fresh):
            call = f"{self.result.type.declare(result)} = {call}{self.result.show(result)}"
        return f"{{\n{code}{call}}}\n"


class Callback(Signature):
    """To fill one is to give a function of one's own; to show it is to call it."""

    def header(self):
        return f"typedef {self.prototype(f'(*{self.name})')};\n"

    def helpers(self):
        return f"static {self.definition(f'back{self.key}')}"

    def declare(self, inner):
        return f"{self.name} {inner}"

    def fill(self, place, salt):
        return f"{place} = back{self.key};\n"

    def show(self, place, key):
        return self.call(place)
