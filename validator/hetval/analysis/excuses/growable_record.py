"""A record may grow at its end."""

import re
from collections.abc import Sequence

from hetval import patterns
from hetval.model.rule import Excuse
from hetval.model.types import Member

GROWABLE_RECORD = Excuse(
    "growable-record",
    "A record gained members at its end, and either only the library makes it, or it is passed by "
    "pointer and starts with its own size, its version or a mask of the members that are set.",
    "Records grew at their end. That is safe only if the library allows for old programs.",
    "Check that the library touches the new members only where the caller has room for them.",
)

_SELF_DESCRIBING = patterns.lazy(
    r"(struct|cb)_?size|(struct|abi|api|i)_?version|\w*(field|attr|comp|valid)s?_?mask",
    re.IGNORECASE,
)


def may_grow(fields: Sequence[Member], lent: bool, indirect: bool) -> bool:
    """`lent`: the library returned the pointer to it. `indirect`: it is reached by any pointer."""
    return lent or (indirect and any(_SELF_DESCRIBING.fullmatch(item.name) for item in fields[:1]))
