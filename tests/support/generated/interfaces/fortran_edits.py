"""The ways in which a Fortran module changes."""

from tests.support.generated.interfaces.edits import CUSTOMARY, RISKY, SAFE, Edits, insert, swap
from tests.support.generated.interfaces.fortran import Parameter

EDITS = edit = Edits()
_OTHER_KINDS = {
    "integer(2)": ["integer(4)", "real(4)"],
    "integer(4)": ["integer(8)", "integer(2)", "real(4)"],
    "integer(8)": ["integer(4)", "real(8)"],
    "real(4)": ["real(8)", "integer(4)"],
    "real(8)": ["real(4)", "integer(8)"],
}


def arguments(where):
    return lambda module: [argument for argument in module.arguments() if where(argument)]


def types(least):
    return lambda module: [type for type in module.types if len(type.components) >= least]


def procedures(least):
    return lambda module: [p for p in module.procedures if len(p.arguments) >= least]


def parameters(module):
    return module.parameters if module.macros_show else []


def whole(module):
    return [module]


@edit(RISKY, lambda module: [entity for entity in module.entities() if not entity.derived])
def change_kind(entity, module, draw):
    entity.type = draw.rng.choice(_OTHER_KINDS[entity.type])


@edit(RISKY, lambda m: [e for e in m.entities() if e.length and e not in m.arguments()])
def resize_array(entity, module, draw):
    entity.length += draw.rng.choice([-1, 5])


@edit(RISKY, arguments(lambda a: not a.length and "optional" not in a.attributes))
def toggle_value(argument, module, draw):
    argument.attributes = [] if argument.attributes else ["value"]


@edit(RISKY, arguments(lambda a: a.length))
def toggle_assumed_shape(argument, module, draw):
    argument.shape = "*" if argument.shape == ":" else ":"


@edit(RISKY, arguments(lambda a: a.shape == ":"))
def raise_rank(argument, module, draw):
    argument.shape, argument.attributes = ":,:", [*argument.attributes, "pointer"]


@edit(RISKY, arguments(lambda a: not a.length and not a.attributes))
def make_pointer(argument, module, draw):
    argument.attributes = ["pointer"]


@edit(RISKY, arguments(lambda a: "optional" in a.attributes))
def make_required(argument, module, draw):
    argument.attributes = []


@edit(RISKY, procedures(1))
def add_argument(procedure, module, draw):
    insert(procedure.arguments, draw.scalar(), draw.rng)


@edit(RISKY, procedures(1))
def append_optional_argument(procedure, module, draw):
    procedure.arguments.append(draw.scalar(attributes=["optional"]))


@edit(RISKY, procedures(1))
def remove_argument(procedure, module, draw):
    procedure.arguments.remove(draw.rng.choice(procedure.arguments))


@edit(RISKY, procedures(2))
def swap_arguments(procedure, module, draw):
    swap(procedure.arguments, draw.rng)


@edit(RISKY, lambda module: [p for p in module.procedures if p.result])
def make_subroutine(procedure, module, draw):
    procedure.result = None


@edit(RISKY, procedures(1))
def make_private(procedure, module, draw):
    procedure.private = True


@edit(RISKY, lambda module: [module, *module.procedures, *module.variables])
def rename_symbol(item, module, draw):
    item.name = draw.name("symbol")


@edit(RISKY, types(1))
def insert_component(type, module, draw):
    insert(type.components, draw.scalar(fresh=True), draw.rng)


@edit(RISKY, types(2))
def remove_component(type, module, draw):
    type.components.remove(draw.rng.choice(type.components))


@edit(RISKY, types(2))
def swap_components(type, module, draw):
    swap(type.components, draw.rng)


@edit(RISKY, parameters)
def renumber_parameter(parameter, module, draw):
    parameter.value += 100


@edit(SAFE, whole)
def add_procedure(module, _, draw):
    added = draw.procedure(private=draw.rng.random() < 0.3)
    added.arguments = [argument for argument in added.arguments if not argument.derived]
    insert(module.procedures, added, draw.rng)


@edit(SAFE, whole)
def add_variable(module, _, draw):
    insert(module.variables, draw.scalar("symbol", fresh=True), draw.rng)


@edit(SAFE, whole)
def add_parameter(module, _, draw):
    module.parameters.append(Parameter(draw.name("constant"), 300))


@edit(SAFE, arguments(lambda a: not a.attributes))
def make_optional(argument, module, draw):
    argument.attributes = ["optional"]


@edit(SAFE, arguments(lambda a: "pointer" not in a.attributes))
def add_intent(argument, module, draw):
    argument.attributes.append("intent(in)")


@edit(SAFE, arguments(lambda a: a.length and a.shape != ":"))
def toggle_assumed_size(argument, module, draw):
    argument.shape = "" if argument.shape else "*"


@edit(CUSTOMARY, lambda module: [e for e in module.entities() if e not in module.variables])
def rename_component_or_argument(entity, module, draw):
    entity.name = draw.name("member")


@edit(CUSTOMARY, lambda module: module.variables[1:])
def reorder_variables(variable, module, draw):
    module.variables.reverse()
