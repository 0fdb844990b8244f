"""A member is named as spare room."""

import re

from hetval.model.rule import Excuse
from hetval.model.types import Member

RESERVED_MEMBER = Excuse(
    "reserved-member",
    "A member with a name such as `reserved`, `unused` or `pad` moved, changed type or was taken "
    "into use. Programs are taken to leave it alone.",
)

_SPARE = re.compile(
    r"(^|_)(reserved?|resv|rsvd|res\d|unused|spare|pad|padding|filler|dummy|future)(\d|_|$)",
    re.IGNORECASE,
)


def is_spare(member: Member) -> bool:
    """Whether its name says so."""
    return member.role in ("plain", "private") and _SPARE.search(member.name) is not None
