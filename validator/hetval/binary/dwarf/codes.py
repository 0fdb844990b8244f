"""The numbers that DWARF gives to the tags and attributes that we read."""

from typing import Final


class Tag:
    """DW_TAG_*."""

    ARRAY: Final = 0x01
    CLASS: Final = 0x02
    ENUMERATION: Final = 0x04
    PARAMETER: Final = 0x05
    MEMBER: Final = 0x0D
    POINTER: Final = 0x0F
    REFERENCE: Final = 0x10
    STRING: Final = 0x12
    STRUCTURE: Final = 0x13
    SUBROUTINE_TYPE: Final = 0x15
    TYPEDEF: Final = 0x16
    UNION: Final = 0x17
    ELLIPSIS: Final = 0x18
    COMMON_BLOCK: Final = 0x1A
    INHERITANCE: Final = 0x1C
    MODULE: Final = 0x1E
    MEMBER_POINTER: Final = 0x1F
    SUBRANGE: Final = 0x21
    BASE: Final = 0x24
    CONST: Final = 0x26
    ENUMERATOR: Final = 0x28
    SUBPROGRAM: Final = 0x2E
    TEMPLATE_TYPE: Final = 0x2F
    VARIABLE: Final = 0x34
    VOLATILE: Final = 0x35
    RESTRICT: Final = 0x37
    NAMESPACE: Final = 0x39
    UNSPECIFIED: Final = 0x3B
    IMPORTED_UNIT: Final = 0x3D
    RVALUE_REFERENCE: Final = 0x42
    ATOMIC: Final = 0x47
    TEMPLATE_PACK: Final = 0x4107
    PARAMETER_PACK: Final = 0x4108


class At:
    """DW_AT_*."""

    SIBLING: Final = 0x01
    LOCATION: Final = 0x02
    NAME: Final = 0x03
    BYTE_SIZE: Final = 0x0B
    BIT_OFFSET: Final = 0x0C
    BIT_SIZE: Final = 0x0D
    STMT_LIST: Final = 0x10
    LOW_PC: Final = 0x11
    HIGH_PC: Final = 0x12
    LANGUAGE: Final = 0x13
    IMPORT: Final = 0x18
    CONST_VALUE: Final = 0x1C
    LOWER_BOUND: Final = 0x22
    PRODUCER: Final = 0x25
    PROTOTYPED: Final = 0x27
    UPPER_BOUND: Final = 0x2F
    ABSTRACT_ORIGIN: Final = 0x31
    ACCESSIBILITY: Final = 0x32
    ARTIFICIAL: Final = 0x34
    CALLING_CONVENTION: Final = 0x36
    COUNT: Final = 0x37
    MEMBER_LOCATION: Final = 0x38
    DECL_FILE: Final = 0x3A
    DECL_LINE: Final = 0x3B
    DECLARATION: Final = 0x3C
    ENCODING: Final = 0x3E
    EXTERNAL: Final = 0x3F
    SPECIFICATION: Final = 0x47
    TYPE: Final = 0x49
    VIRTUALITY: Final = 0x4C
    VTABLE_SLOT: Final = 0x4D
    ALLOCATED: Final = 0x4E
    ASSOCIATED: Final = 0x4F
    DATA_LOCATION: Final = 0x50
    RANGES: Final = 0x55
    SIGNATURE: Final = 0x69
    DATA_BIT_OFFSET: Final = 0x6B
    LINKAGE_NAME: Final = 0x6E
    STR_OFFSETS_BASE: Final = 0x72
    ADDR_BASE: Final = 0x73
    ALIGNMENT: Final = 0x88
    DELETED: Final = 0x8A
    DEFAULTED: Final = 0x8B
    LOCLISTS_BASE: Final = 0x8C
    MIPS_LINKAGE_NAME: Final = 0x2007
    GNU_VECTOR: Final = 0x2107


class Form:
    """DW_FORM_*, by what a reader does with them."""

    STRP: Final = 0x0E
    REF_ADDR: Final = 0x10
    REF4: Final = 0x13
    FLAG_PRESENT: Final = 0x19
    LINE_STRP: Final = 0x1F
    REF_SIG8: Final = 0x20
    IMPLICIT_CONST: Final = 0x21
    LOCLISTX: Final = 0x22
    CONSTANTS: Final = frozenset({0x05, 0x06, 0x07, 0x0B, 0x0D, 0x0F, 0x21})
    LOCAL_REFERENCES: Final = frozenset({0x11, 0x12, 0x13, 0x14, 0x15})
    ALT_REFERENCES: Final = frozenset({0x1C, 0x24, 0x1F20})
    ALT_STRINGS: Final = frozenset({0x1D, 0x1F21})
    INDEXED_STRINGS: Final = frozenset({0x1A, 0x25, 0x26, 0x27, 0x28})
    INDEXED_ADDRESSES: Final = frozenset({0x1B, 0x29, 0x2A, 0x2B, 0x2C})


RECORD_TAGS: Final = frozenset({Tag.CLASS, Tag.STRUCTURE, Tag.UNION})
SCOPE_TAGS: Final = RECORD_TAGS | {Tag.NAMESPACE, Tag.MODULE}
RECORD_OR_ENUM: Final = RECORD_TAGS | {Tag.ENUMERATION}
