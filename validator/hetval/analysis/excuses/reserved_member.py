"""A member is named as spare room."""

import re

from hetval import patterns
from hetval.model.rule import Excuse
from hetval.model.types import Member, Type

RESERVED_MEMBER = Excuse(
    "reserved-member",
    "A member with a name such as `reserved`, `unused` or `pad` moved, changed type or was taken "
    "into use.",
    "Members that are named as spare room changed. Programs that use them break.",
    "Check that old programs leave them alone, and that zero or any value there is still valid.",
)

_RESERVED = patterns.lazy(r"(^|_)(reserved|resv|rsvd|res\d|unused|spare)(\d|_|$)", re.IGNORECASE)
# These are also ordinary words, so `pad_h` and `future_price` are no spare room.
_PADDING = patterns.lazy(
    r"(^|_)(reserve|pad|padding|filler|dummy|future)(_?(\d+|use|bytes|bits|space))?_*$",
    re.IGNORECASE,
)


def is_spare(member: Member) -> bool:
    """Whether its name says so."""
    named = _RESERVED.search(member.name) or _PADDING.search(member.name)
    return member.role in ("plain", "private") and named is not None


def may_be_a_value(member: Member, row: Type) -> bool:
    """Whether it is a single `padding` or `unused_rows`. Room shrinks when taken; a value moves."""
    numbered = re.search(r"^_|\d_*$", member.name)
    return row.kind != "array" and not numbered and not _RESERVED.fullmatch(member.name)
