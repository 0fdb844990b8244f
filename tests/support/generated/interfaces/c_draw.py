"""Random C and C++ interfaces."""

from tests.support.generated.interfaces.c_api import (
    Api,
    Choice,
    Class,
    Extensible,
    Function,
    Handle,
    Masked,
    Variable,
)
from tests.support.generated.interfaces.c_types import (
    SCALARS,
    Array,
    Callback,
    Constant,
    Enum,
    Pointer,
    Record,
    Scalar,
    Signature,
    Slot,
    Typedef,
)

MACRO_FORMS = ("{}", "({})", "{:#x}", "{}u", "((int){})", "({} + 0)", "({} << 0)")


class Draw:
    def __init__(self, rng, names, cxx):
        self.rng, self.name, self.cxx = rng, names.new, cxx
        self.types, self.offers = [], []

    def api(self, macros_show):
        types = (self.record,) * 4 + (self.union, self.enum, self.enum, self.typedef, self.callback)
        for make in self.rng.choices(types, k=self.rng.randint(2, 4)):
            self.types.append(made := make())
            self.expose(made)
        offers = (self.function, self.variable, self.macros, self.handle, self.extensible)
        for make in self.rng.choices(offers + (self.hierarchy,) * 4 * self.cxx, k=2):
            self.offers.append(make())
        return Api(
            self.name("header"),
            self.cxx,
            self.types,
            [*self.offers, self.function()],
            types_header=self.name("header") * self.chance(0.5),
            private_header=self.name("header") * self.chance(0.5),
            namespace=self.name("namespace") * (self.cxx and self.chance(0.5)),
            version=self.name("version") * self.chance(0.3),
            release_macro=self.name("constant", form="{}_VERSION_MINOR"),
            macros_show=macros_show,
        )

    def chance(self, share):
        return self.rng.random() < share

    def some(self, make, least, most):
        return [make() for _ in range(self.rng.randint(least, most))]

    def scalar(self):
        spelling = self.rng.choice([*SCALARS, "int", "int", "double"])
        return Scalar(spelling, SCALARS[spelling])

    def type(self):
        plain = self.rng.choice(self.types) if self.types and self.chance(0.3) else self.scalar()
        return Pointer(plain) if self.chance(0.15) else plain

    def array(self, element):
        length = self.rng.randint(2, 4)
        return Array(element, length, length)

    def slot(self, type=None, **options):
        return Slot(self.name("member"), type or self.type(), **options)

    def plain_slot(self, **options):
        return self.slot(self.scalar(), **options)

    def member(self):
        type = self.array(self.type()) if self.chance(0.15) else self.type()
        return self.slot(type, private=self.cxx and self.chance(0.15))

    def bit_field(self):
        bits = self.rng.randint(3, 11)
        half = 1 << bits - 1
        spelling, value = self.rng.choice([("unsigned", half), ("int", -half)])
        return self.slot(Scalar(spelling, str(value), half), bits=bits)

    def record(self):
        record = Record(self.name("type"), "struct", self.some(self.member, 1, 4))
        if self.chance(0.25):
            at = self.rng.randint(0, len(record.members))
            record.members[at:at] = self.some(self.bit_field, 2, 3)
        if self.chance(0.25):
            name = self.name("member", form=self.rng.choice(["reserved", "unused", "padding"]))
            record.members.append(Slot(name, self.array(Scalar("long", "0")), reserved=True))
        if self.cxx and self.chance(0.25):
            record.argument = self.plain_slot()
            record.members.insert(0, record.argument)
        elif self.cxx and self.chance(0.3):
            record.bases = self.some(self.base, 1, 2)
        return record

    def base(self):
        self.types.append(Record(self.name("type"), "struct", self.some(self.plain_slot, 1, 2)))
        return self.types[-1]

    def union(self):
        return Record(self.name("type"), "union", self.some(self.slot, 2, 3))

    def enum(self):
        name = self.name("type")
        constants = self.some(lambda: Constant(self.name("constant", name)), 3, 5)
        if self.chance(0.4):
            self.number(constants)
            return Enum(name, constants)
        last = self.name("constant", name, self.rng.choice(["{}_COUNT", "{}_MAX", "{}_LAST"]))
        return Enum(name, constants, last * self.chance(0.4))

    def number(self, constants):
        for constant, value in zip(constants, self.rng.sample(range(100), 9), strict=False):
            constant.value = value

    def typedef(self):
        return Typedef(self.name("type"), self.slot())

    def signature(self, kind, name, slot=None, **options):
        slot = slot or self.slot
        return kind(name, self.some(slot, 0, 3), slot() if self.chance(0.6) else None, **options)

    def callback(self):
        return self.signature(Callback, self.name("type"))

    def function(self):
        template = self.cxx and self.chance(0.2)
        return self.signature(Function, self.name("symbol"), template=template)

    def variable(self, type=None):
        type = type or (self.array(self.scalar()) if self.chance(0.5) else self.type())
        return Variable(self.name("symbol"), self.slot(type), self.name("symbol"))

    def macros(self):
        name = self.name("symbol")
        constants = self.some(lambda: Constant(self.name("constant", name)), 2, 4)
        self.number(constants)
        return Choice(name, constants, form=self.rng.choice(MACRO_FORMS))

    def handle(self):
        members = self.some(self.plain_slot, 2, 3)
        return Handle(self.name("type"), members, self.name("symbol"), self.name("symbol"))

    def extensible(self):
        kind, word = self.rng.choice([(Extensible, "struct_size"), (Masked, "field_mask")])
        members, extent = self.some(self.plain_slot, 2, 3), self.name("member", form=word)
        return kind(self.name("type"), members, extent, self.name("symbol"))

    def method(self, **options):
        return self.signature(Signature, self.name("symbol"), self.plain_slot, **options)

    def hierarchy(self):
        abstract = self.chance(0.4)
        bases = [self.polymorphic(abstract, []) for _ in range(self.rng.choice([0, 0, 1, 2]))]
        self.offers += bases
        return self.polymorphic(abstract, bases)

    def polymorphic(self, abstract, bases):
        virtuals = self.some(self.method, 1, 2)
        if self.chance(0.3):  # two overloads that differ only in how they take `this`
            first, twin = virtuals[0], self.method()
            twin.name, twin.parameters, twin.result = first.name, first.parameters, first.result
            first.qualifier, twin.qualifier = self.rng.choice([("", " const"), (" &", " &&")])
            virtuals.append(twin)
        members = self.some(self.plain_slot, 0, 2)
        name, maker, driver = self.name("type"), self.name("symbol"), self.name("symbol")
        return Class(name, virtuals, members, bases, abstract, maker, driver, self.chance(0.5))

    def expose(self, type):
        """Have values of this type cross between the program and the library."""
        if isinstance(type, Enum):
            self.offers.append(Choice(self.name("symbol"), type.constants, type, self.chance(0.3)))
            return
        way = self.rng.choice(["in", "in", "out", "variable"])
        if way == "variable":
            self.offers.append(self.variable(self.array(type)))
            return
        slots = [self.slot(Pointer(type)), *[self.slot(type)] * self.chance(0.4)]
        parameters, result = (slots, None) if way == "in" else (slots[1:], slots[0])
        self.offers.append(Function(self.name("symbol"), parameters, result))
