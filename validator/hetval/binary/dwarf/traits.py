"""What one entry says of itself, without a table of types."""

from hetval.binary.dwarf import attribute as At
from hetval.binary.dwarf import tag as Tag
from hetval.binary.dwarf.abbreviations import Abbreviation, uleb
from hetval.binary.dwarf.entries import Entry

_CONVENTIONS = {0xC0: "vectorcall", 0xC1: "ms_abi", 0xC9: "preserve_most", 0xCB: "regcall"}
_USUAL_CONVENTIONS = (None, 1, 2, 3, 0xC2)
_DEFAULTED_IN_CLASS = 1
_PARAMETER_LIST = (Tag.PARAMETER, Tag.PARAMETER_PACK, Tag.ELLIPSIS)


def is_anonymous(layout: Abbreviation) -> bool:
    """Whether it defines a record or an enum that has no name."""
    forms = layout.forms
    return layout.tag in Tag.RECORD_OR_ENUM and At.NAME not in forms and At.BYTE_SIZE in forms


def user_provided(method: Entry) -> bool:
    """Whether the source gives a constructor or destructor its body."""
    generated = At.ARTIFICIAL in method.forms or At.DELETED in method.forms
    return not generated and method.number(At.DEFAULTED) != _DEFAULTED_IN_CLASS


def constant(entry: Entry, attribute: int) -> int:
    """A number, which may be given as an expression of one operation."""
    if (number := entry.number(attribute)) is not None:
        return number
    code = entry.expression(attribute)
    is_constant = len(code) > 1 and code[0] in (0x10, 0x23)  # DW_OP_constu, DW_OP_plus_uconst
    return uleb(code, 1)[0] if is_constant else 0


def stated_convention(function: Entry) -> str:
    """Its calling convention, unless that is the platform's."""
    code = function.number(At.CALLING_CONVENTION)
    return "" if code in _USUAL_CONVENTIONS else _CONVENTIONS.get(code or 0, str(code))


def parameter_list(function: Entry) -> tuple[list[Entry], bool]:
    """The parameters, with packs unpacked, and whether there is an ellipsis."""
    formal, has_ellipsis = [], False
    for entry in function.children(_PARAMETER_LIST):
        if entry.tag == Tag.PARAMETER:
            formal.append(entry)
        elif entry.tag == Tag.PARAMETER_PACK:
            formal += entry.children((Tag.PARAMETER,))
        else:
            has_ellipsis = True
    return formal, has_ellipsis
