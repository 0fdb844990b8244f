"""The ways in which a C or C++ interface changes."""

from tests.support.generated.interfaces.c_api import (
    Choice,
    Class,
    Extensible,
    Function,
    Handle,
    Variable,
)
from tests.support.generated.interfaces.c_draw import MACRO_FORMS
from tests.support.generated.interfaces.c_types import (
    SCALARS,
    Array,
    Callback,
    Constant,
    Enum,
    Pointer,
    Record,
    Scalar,
    Typedef,
)
from tests.support.generated.interfaces.edits import CUSTOMARY, RISKY, SAFE, Edits, insert, swap

EDITS = edit = Edits()


def each(*kinds, where=lambda item: True):
    return lambda api: [item for item in api.all(*kinds) if where(item)]


def slots(kind, where=lambda slot: True):
    return lambda api: [s for s in api.all_slots() if isinstance(s.type, kind) and where(s)]


def structs(where=lambda record: True):
    return each(Record, where=lambda record: record.keyword == "struct" and where(record))


def signatures(where):
    def targets(api):
        methods = [v for item in api.all(Class) for v in item.virtuals if not v.qualifier]
        return [s for s in api.all(Function, Callback) + methods if where(s) and not s.fresh]

    return targets


def macros(api):
    return [item for item in api.all(Choice) if not item.enum and api.macros_show]


def in_c(targets):
    return lambda api: [] if api.cxx else targets(api)


def in_cxx(targets):
    return lambda api: targets(api) if api.cxx else []


def whole(where=lambda api: True):
    return lambda api: [api] * bool(where(api))


def used(record):
    return [m for m in record.members if not m.reserved and m is not record.argument]


def passed_by_value(api):
    if any(record.keyword == "union" for record in api.all(Record)):
        return []  # a union can't hold what has a destructor
    passed = [slot.type for function in api.all(Function) for slot in function.slots()]
    return [record for record in structs()(api) if any(type is record for type in passed)]


def other_scalar(scalar, draw):
    """One that does not hold the old one's values, or holds them in other bits."""
    narrow = ("signed char", "unsigned char", "short", "unsigned short", "unsigned")
    wide = ("short", "int", "long", "unsigned", "unsigned short", "unsigned long")
    unlike = [s for s in SCALARS if s != scalar.spelling]
    lucky = wide if scalar.spelling in narrow else ()  # a register holds it already extended
    scalar.spelling = draw.rng.choice([spelling for spelling in unlike if spelling not in lucky])


# Values and records


@edit(RISKY, slots(Scalar, lambda slot: not slot.bits))
def retype(slot, api, draw):
    other_scalar(slot.type, draw)


@edit(RISKY, slots(Scalar, lambda slot: slot.type.spelling == "int" and not slot.bits))
def widen(slot, api, draw):
    slot.type.spelling = "long"


@edit(RISKY, slots((Pointer, Array), lambda slot: isinstance(_inner(slot.type), Scalar)))
def retype_elements(slot, api, draw):
    other_scalar(_inner(slot.type), draw)


def _inner(type):
    return type.target if isinstance(type, Pointer) else type.element


@edit(RISKY, slots(Pointer))
def drop_indirection(slot, api, draw):
    slot.type = slot.type.target


@edit(RISKY, slots(Array))
def resize_array(slot, api, draw):
    slot.type.length += draw.rng.choice([-1, 5])


@edit(RISKY, slots(Scalar, lambda slot: slot.bits))
def narrow_bit_field(slot, api, draw):
    slot.bits -= 1


@edit(RISKY, slots(Scalar, lambda slot: slot.bits))
def flip_bit_field_sign(slot, api, draw):
    slot.type.spelling = "int" if slot.type.spelling == "unsigned" else "unsigned"


@edit(RISKY, structs())
def insert_member(record, api, draw):
    insert(record.members, draw.plain_slot(fresh=True), draw.rng)


@edit(RISKY, each(Record))
def append_member(record, api, draw):
    record.members.append(draw.slot(Array(draw.scalar(), 17, 17), fresh=True))


@edit(RISKY, structs(lambda record: used(record)[1:]))
def remove_member(record, api, draw):
    record.members.remove(draw.rng.choice(used(record)))


@edit(RISKY, structs(lambda record: record.members[1:]))
def swap_members(record, api, draw):
    swap(record.members, draw.rng)


@edit(RISKY, structs(lambda record: used(record)[1:]))
def take_the_place_of_a_member(record, api, draw):
    """One member goes, another moves to where it was, and a new one fills the gap."""
    gone, moved = draw.rng.sample(used(record), 2)
    filler = draw.slot(moved.type, bits=moved.bits, fresh=True)
    record.members = [{gone: moved, moved: filler}.get(m, m) for m in record.members]


@edit(RISKY, structs())
def pack_or_align(record, api, draw):
    record.attribute = f"__attribute__(({draw.rng.choice(['packed', 'aligned(64)'])}))"


@edit(RISKY, each(Extensible))
def swap_extensible_members(record, api, draw):
    swap(record.members, draw.rng)


@edit(SAFE, each(Record, where=lambda record: record.keyword == "union"))
def reorder_union(record, api, draw):
    swap(record.members, draw.rng)


@edit(SAFE, lambda api: [s for s in slots(Scalar)(api) if not s.bits])
def introduce_typedef(slot, api, draw):
    slot.type = Typedef(draw.name("type"), draw.slot(slot.type))
    api.types.insert(0, slot.type)


@edit(SAFE, in_c(slots(Scalar, lambda slot: slot.type.spelling.endswith("long"))))
def long_to_long_long(slot, api, draw):
    slot.type.spelling += " long"


@edit(CUSTOMARY, lambda api: api.all_slots())
def rename_member_or_parameter(slot, api, draw):
    slot.name = draw.name("member")


@edit(CUSTOMARY, lambda api: api.all(Typedef, Callback) + in_c(each(Record, Enum, Handle))(api))
def rename_type(type, api, draw):
    type.name = draw.name("type")


@edit(CUSTOMARY, structs(lambda record: record.members[-1].reserved))
def use_reserved_space(record, api, draw):
    record.members[-1].type.length -= 1
    record.members.insert(-1, draw.slot(Scalar("long", "1"), fresh=True))


@edit(CUSTOMARY, each(Extensible))
def extend(record, api, draw):
    record.members.append(draw.plain_slot())


@edit(CUSTOMARY, each(Handle))
def change_hidden_struct(handle, api, draw):
    swap(handle.members, draw.rng)
    insert(handle.members, draw.plain_slot(fresh=True), draw.rng)


# Constants


@edit(RISKY, each(Enum, where=lambda enum: enum.constants[0].value is None))
def insert_enumerator(enum, api, draw):
    at = draw.rng.choice([0, -1, -1])
    enum.constants.insert(at, Constant(draw.name("constant", enum.name)))


@edit(RISKY, each(Enum, where=lambda enum: enum.constants[0].value is None))
def swap_enumerators(enum, api, draw):
    swap(enum.constants, draw.rng)


@edit(RISKY, each(Enum))
def remove_enumerator(enum, api, draw):
    enum.constants.remove(draw.rng.choice(enum.constants))


@edit(RISKY, each(Enum))
def renumber_enumerator(enum, api, draw):
    draw.rng.choice(enum.constants).value = draw.rng.randrange(110, 120)


@edit(RISKY, lambda api: [e for e in api.all(Enum) if any(_holds(x, e) for x in api.all_slots())])
def pack_enum(enum, api, draw):
    enum.packed = True


def _holds(slot, type):
    return isinstance(slot.type, (Pointer, Array)) and _inner(slot.type) is type


@edit(RISKY, macros)
def renumber_macro(choice, api, draw):
    draw.rng.choice(choice.constants).value += 100


@edit(RISKY, macros)
def swap_macros(choice, api, draw):
    first, second = draw.rng.sample(choice.constants, 2)
    first.value, second.value = second.value, first.value


@edit(SAFE, each(Enum, where=lambda enum: not enum.count))
def append_enumerator(enum, api, draw):
    enum.constants.append(Constant(draw.name("constant", enum.name), 125))


@edit(SAFE, macros)
def add_macro(choice, api, draw):
    insert(choice.constants, Constant(draw.name("constant", choice.name), 300), draw.rng)


@edit(SAFE, macros)
def respell_macros(choice, api, draw):
    choice.form = draw.rng.choice(MACRO_FORMS)


@edit(CUSTOMARY, each(Enum, where=lambda enum: enum.count))
def add_enumerator_before_count(enum, api, draw):
    enum.constants.append(Constant(draw.name("constant", enum.name)))


@edit(CUSTOMARY, each(Choice))
def rename_constant(choice, api, draw):
    draw.rng.choice(choice.constants).name = draw.name("constant")


@edit(CUSTOMARY, whole())
def raise_release_number(api, _, draw):
    api.release += 1


# Functions and variables


@edit(RISKY, signatures(lambda signature: True))
def insert_parameter(signature, api, draw):
    """A callback that is given one more, at the end, need not look at it."""
    at = 0 if isinstance(signature, Callback) else draw.rng.randint(0, len(signature.parameters))
    signature.parameters.insert(at, draw.plain_slot())


@edit(RISKY, signatures(lambda signature: signature.parameters))
def remove_parameter(signature, api, draw):
    signature.parameters.remove(draw.rng.choice(signature.parameters))


@edit(RISKY, signatures(lambda s: len({p.type.declare("") for p in s.parameters}) > 1))
def rotate_parameters(signature, api, draw):
    signature.parameters.append(signature.parameters.pop(0))


@edit(RISKY, signatures(lambda signature: signature.result))
def drop_result(signature, api, draw):
    signature.result = None


@edit(RISKY, each(Function))
def remove_function(function, api, draw):
    api.offers.remove(function)


@edit(RISKY, each(Function))
def stop_exporting(function, api, draw):
    function.exported = False


@edit(RISKY, each(Function, Variable))
def rename_symbol(item, api, draw):
    item.name = draw.name("symbol")


@edit(RISKY, each(Variable))
def make_thread_local(variable, api, draw):
    variable.storage = "__thread "


@edit(RISKY, whole(lambda api: api.version))
def rename_version(api, _, draw):
    api.version = draw.name("version")


@edit(RISKY, in_c(lambda api: api.all(Function) if api.version else []))
def move_to_a_new_version(function, api, draw):
    function.version = draw.name("version")


@edit(SAFE, whole())
def add_function(api, _, draw):
    version = draw.name("version") * bool(api.version and not api.cxx)
    api.offers.append(draw.signature(Function, draw.name("symbol"), draw.plain_slot))
    api.offers[-1].version = version


@edit(SAFE, whole())
def add_variable(api, _, draw):
    api.offers.append(draw.variable(draw.scalar()))


@edit(SAFE, whole(lambda api: not api.version))
def add_version_script(api, _, draw):
    api.version = draw.name("version")


@edit(SAFE, in_c(each(Function, where=lambda function: not function.result)))
def add_result(function, api, draw):
    function.result = draw.slot(Scalar("int", "1"))


@edit(SAFE, in_c(each(Function, where=lambda function: _pointers(function))))
def add_const(function, api, draw):
    draw.rng.choice(_pointers(function)).const = True


def _pointers(function):
    return [p.type for p in function.parameters if isinstance(p.type, Pointer)]


@edit(CUSTOMARY, each(Function, where=lambda function: not function.template))
def keep_only_the_symbol(function, api, draw):
    function.declared = False


@edit(CUSTOMARY, whole())
def move_types_to_another_header(api, _, draw):
    api.types_header = draw.name("header")


# C++


@edit(RISKY, in_cxx(passed_by_value))
def add_destructor(record, api, draw):
    record.extra = f"  ~{record.name}() {{}}\n"


@edit(RISKY, each(Record, Class, where=lambda item: item.bases[1:]))
def swap_bases(item, api, draw):
    item.bases.reverse()


@edit(RISKY, each(Class, where=lambda item: item.bases))
def make_bases_virtual(item, api, draw):
    item.virtual_bases = True


@edit(RISKY, each(Class))
def insert_virtual(item, api, draw):
    insert(item.virtuals, draw.method(fresh=True), draw.rng)


@edit(RISKY, each(Class, where=lambda item: item.virtuals[1:]))
def remove_virtual(item, api, draw):
    item.virtuals.remove(draw.rng.choice(item.virtuals))


@edit(RISKY, each(Class, where=lambda item: item.virtuals[1:]))
def swap_virtuals(item, api, draw):
    swap(item.virtuals, draw.rng)


@edit(RISKY, each(Class, where=lambda item: not item.bases))
def toggle_virtual_destructor(item, api, draw):
    item.destructor = not item.destructor


@edit(RISKY, each(Class))
def add_data_to_class(item, api, draw):
    insert(item.members, draw.plain_slot(fresh=True), draw.rng)


@edit(RISKY, whole(lambda api: api.namespace))
def rename_namespace(api, _, draw):
    api.namespace = draw.name("namespace")


@edit(SAFE, each(Class))
def add_method(item, api, draw):
    item.methods.append(draw.method())


@edit(SAFE, in_cxx(structs()))
def add_inline_members(record, api, draw):
    record.extra = f"  int {draw.name('symbol')}() const {{ return 1; }}\n  typedef int extra;\n"


@edit(CUSTOMARY, each(Class, where=lambda item: item.bases and not item.abstract))
def override_in_derived(item, api, draw):
    inherited = item.bases[0].virtuals
    item.overrides = [method for method in inherited if method.name == inherited[0].name]
