"""Random Fortran modules, and a program that uses all of one. See c_types.py for the method."""

from dataclasses import dataclass, field

from tests.support.generated.interfaces.edits import by_key
from tests.support.generated.interfaces.names import number

KINDS = {
    "integer(2)": "(-30000)",
    "integer(4)": "(-2000000000)",
    "integer(8)": "(-7000000000000_8)",
    "real(4)": "0.3",
    "real(8)": "0.7d0",
}
SEE = """subroutine see(key, value)
integer :: key
real(8) :: value
print *, key, value
end subroutine
"""


@dataclass(eq=False)
class Named:
    name: str

    def __post_init__(self):
        self.key = number(self.name)


@dataclass(eq=False)
class Entity(Named):
    """A component, a dummy argument, a result or a module variable."""

    type: object  # one of KINDS, or a Derived
    value: str = ""
    length: int = 0  # of an array
    shown: int = 0
    shape: str = ""  # as a dummy argument declares it, if not by its length
    attributes: list = field(default_factory=list)
    fresh: bool = False

    @property
    def derived(self):
        return isinstance(self.type, Derived)

    def declaration(self, local=None):
        type = f"type({self.type.name})" if self.derived else self.type
        if local:
            return f"{type}, save, target :: {local}{f'({self.length})' * bool(self.length)}\n"
        shape = f"({self.shape or self.length})" * bool(self.length)
        return f"{', '.join([type, *self.attributes])} :: {self.name}{shape}\n"

    def fill(self, place, salt):
        code = ""
        for index, at in self._elements(place, self.length):
            here = salt + index + self.key
            if self.derived:
                code += "".join(c.fill(f"{at}%{c.name}", here) for c in self.type.every())
            else:
                code += f"{at} = {self.value} + {here % 97}\n"
        return code

    def show(self, place):
        code = ""
        for _, at in self._elements(place, min(self.length, self.shown)):
            if self.derived:
                code += "".join(c.show(f"{at}%{c.name}") for c in self.type.every() if not c.fresh)
            else:
                code += f"call see({self.key}, dble({at}))\n"
        return code

    def _elements(self, place, length):
        """The first and the last."""
        rest = ",1" * self.shape.count(",")
        return [(i, f"{place}({i}{rest})") for i in sorted({1, length})] if length else [(0, place)]


@dataclass(eq=False)
class Derived(Named):
    components: list
    style: str  # plain, sequence or bind(c)
    parent: "Derived | None" = None

    def every(self):
        return by_key(self.components + (self.parent.every() if self.parent else []))

    def definition(self):
        head = f", extends({self.parent.name})" if self.parent else ""
        head += ", bind(c)" * (self.style == "bind(c)")
        body = "sequence\n" * (self.style == "sequence")
        body += "".join(component.declaration() for component in self.components)
        return f"type{head} :: {self.name}\n{body}end type\n"


@dataclass(eq=False)
class Procedure(Named):
    arguments: list
    result: Entity | None
    private: bool = False

    def definition(self):
        kind = "function" if self.result else "subroutine"
        head = f"{kind} {self.name}({', '.join(a.name for a in self.arguments)})"
        body = "".join(a.declaration() for a in self.arguments)
        if self.result:
            head += f" result({self.result.name})"
            body += self.result.declaration()
        body += f"call see({self.key}, 0d0)\n"
        for argument in by_key(self.arguments):
            shown = argument.show(argument.name)
            if "optional" in argument.attributes:
                shown = f"if (present({argument.name})) then\n{shown}end if\n"
            body += shown
        body += self.result.fill(self.result.name, 1) if self.result else ""
        return f"{head}\n{body}end {kind}\n"

    def call(self):
        """With all of its arguments, and again without the optional ones."""
        own = {f"a{item.key}": item for item in (*self.arguments, self.result) if item}
        code = "".join(item.declaration(local) for local, item in own.items())
        code += "".join(a.fill(f"a{a.key}", 2) for a in self.arguments)
        needed = [a for a in self.arguments if "optional" not in a.attributes]
        for given in [self.arguments] + [needed] * (needed != self.arguments):
            call = f"{self.name}({', '.join(f'{a.name}=a{a.key}' for a in given)})\n"
            result = self.result and f"a{self.result.key}"
            code += f"{result} = {call}{self.result.show(result)}" if result else f"call {call}"
        return f"block\n{code}end block\n"


@dataclass(eq=False)
class Parameter(Named):
    value: int


@dataclass(eq=False)
class Module(Named):
    types: list
    variables: list
    parameters: list
    procedures: list
    user: str  # reads and writes the variables
    chooser: str  # is given each parameter
    version: str
    macros_show: bool
    suffix = "f90"

    def entities(self):
        inner = [c for type in self.types for c in type.components] + self.arguments()
        return inner + self.variables + [p.result for p in self.procedures if p.result]

    def arguments(self):
        return [argument for procedure in self.procedures for argument in procedure.arguments]

    def classes(self):
        return []

    def headers(self):
        return {}

    def sources(self):
        script = {"lib.map": f"{self.version} {{ global: *; }};\n"} if self.version else {}
        return {"lib.f90": self._source(), **script}

    def program(self):
        code = "".join(procedure.call() for procedure in self.procedures)
        code += "".join(v.fill(v.name, 4) for v in self.variables) + f"call {self.user}()\n"
        code += "".join(v.show(v.name) for v in self.variables)
        code += "".join(f"call {self.chooser}({p.name})\n" for p in self.parameters)
        return f"program main\nuse {self.name}\nimplicit none\n{code}end program\n{SEE}"

    def _source(self):
        head = "".join(type.definition() for type in self.types)
        head += "".join(variable.declaration() for variable in self.variables)
        head += "".join(f"integer, parameter :: {p.name} = {p.value}\n" for p in self.parameters)
        head += "".join(f"private :: {p.name}\n" for p in self.procedures if p.private)
        use = "".join(v.show(v.name) for v in by_key(self.variables) if not v.fresh)
        use += "".join(v.fill(v.name, 3) for v in self.variables)
        choose = (f"if (which == {p.name}) call see({p.key}, 0d0)\n" for p in self.parameters)
        return (
            f"module {self.name}\nimplicit none\n{head}contains\n"
            f"{''.join(procedure.definition() for procedure in self.procedures)}"
            f"subroutine {self.user}()\n{use}end subroutine\n"
            f"subroutine {self.chooser}(which)\ninteger :: which\n{''.join(choose)}end subroutine\n"
            "end module\n"
        )


class Draw:
    def __init__(self, rng, names):
        self.rng, self.name, self.types = rng, names.new, []

    def api(self, macros_show):
        procedures = []
        for _ in range(self.rng.randint(1, 2)):
            self.types.append(type := self.derived())
            pair = Entity(self.name("member"), type, length=2, shown=2)
            procedures.append(Procedure(self.name("symbol"), [pair], None))
        values = self.rng.sample(range(100), self.rng.randint(0, 3))
        return Module(
            self.name("type"),
            self.types,
            self.some(lambda: self.entity("symbol"), 0, 2),
            [Parameter(self.name("constant"), value) for value in values],
            procedures + self.some(self.procedure, 1, 2),
            self.name("symbol"),
            self.name("symbol"),
            self.name("version") * (self.rng.random() < 0.2),
            macros_show,
        )

    def some(self, make, least, most):
        return [make() for _ in range(self.rng.randint(least, most))]

    def scalar(self, kind="member", **options):
        type = self.rng.choice(list(KINDS))
        return Entity(self.name(kind), type, KINDS[type], **options)

    def entity(self, kind="member"):
        entity = self.scalar(kind)
        if self.types and self.rng.random() < 0.2:
            entity.type = self.rng.choice(self.types)
        elif self.rng.random() < 0.35:
            entity.length = entity.shown = self.rng.randint(2, 5)
        return entity

    def derived(self):
        style = self.rng.choice(["plain", "plain", "sequence", "bind(c)"])
        style = self.types[0].style if self.types else style
        extends = self.types and style == "plain" and self.rng.random() < 0.5
        parent = self.types[0] if extends else None
        return Derived(self.name("type"), self.some(self.entity, 1, 4), style, parent)

    def argument(self):
        argument = self.entity()
        if argument.length:
            argument.shape = self.rng.choice(["", "*", ":", ":"])
        ways = ["", "", "optional", *["value"] * (not argument.length)]
        argument.attributes = self.rng.choice(ways).split()
        return argument

    def procedure(self, **options):
        result = self.scalar() if self.rng.random() < 0.4 else None
        return Procedure(self.name("symbol"), self.some(self.argument, 1, 4), result, **options)
