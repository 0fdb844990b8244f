"""A record may grow at its end."""

import re
from collections.abc import Sequence

from hetval.model.rule import Excuse
from hetval.model.types import Member

GROWABLE_RECORD = Excuse(
    "growable-record",
    "A record gained members at its end, and either only the library makes it, or it is passed by "
    "pointer and starts with its own size or version. It remains a warning.",
)

_SELF_SIZED = re.compile(r"(struct|cb)_?size|(struct|abi|api|i)_?version", re.IGNORECASE)


def may_grow(fields: Sequence[Member], lent: bool, indirect: bool) -> bool:
    """`lent`: the library returned the pointer to it. `indirect`: it is reached by any pointer."""
    return lent or (indirect and bool(fields) and _SELF_SIZED.fullmatch(fields[0].name) is not None)
