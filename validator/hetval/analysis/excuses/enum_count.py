"""An enum's last value counts the others."""

import re

from hetval import patterns
from hetval.model.rule import Excuse

ENUM_COUNT = Excuse(
    "enum-count",
    "A final enumerator with a name such as `COUNT` or `MAX` is gone, or moved up as others were "
    "added before it.",
    "Enumerators that seem to count the others changed. Programs that pass them break.",
    "Check that the library neither takes them as values nor fills arrays of that length.",
)

_SENTINEL = patterns.lazy(
    r"k?(max|maximum|count|cnt|last\w*|num|number|end|total|size|sentinel|limit|n|nr)"
)
_WIDEST = (0x7FFF, 0xFFFF, 0x7FFF_FFFF, 0xFFFF_FFFF)


def counts(values: dict[str, int]) -> set[str]:
    """The enumerators that count the others. Only the last and the largest can."""
    ordinary = {name: value for name, value in values.items() if value not in _WIDEST}
    largest, last = max(ordinary.values(), default=None), next(reversed(ordinary), None)
    ends = (name for name in values if name == last or ordinary.get(name, largest) == largest)
    return {name for name in ends if _counts_the_others(name, values)}


def _counts_the_others(name: str, values: dict[str, int]) -> bool:
    """Whether an enumerator is a final `COUNT` or `MAX`, which moves when the others grow."""
    # A last value such as 0x7fffffff only fixes the enum's size.
    first, *others = (item for item in values if values[item] not in _WIDEST or item == name)
    if (
        others
        and name != others[-1]
        and values[name] != max(values[item] for item in (first, *others))
    ):
        return False
    # `SIZE_LARGE` after `SIZE_SMALL` is a size, and `OP_MAX` after `OP_MIN` is an operation.
    own = set(_words(name)).difference(_words(first) if name != first else ())
    twin = ["min" if word == "max" else word for word in _words(name)]
    is_operation = any(_words(item) == twin for item in others if values[item] + 1 == values[name])
    return any(map(_SENTINEL.fullmatch, own)) and not is_operation


def _words(name: str) -> list[str]:
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower().split("_")
