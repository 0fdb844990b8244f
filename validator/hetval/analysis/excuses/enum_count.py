"""An enum's last value counts the others."""

import re

from hetval.model.rule import Excuse

ENUM_COUNT = Excuse(
    "enum-count",
    "A final enumerator with a name such as `COUNT` or `MAX` is gone, or moved up as others were "
    "added before it.",
)

_SENTINEL = re.compile(
    r"k?(max|maximum|count|cnt|last\w*|num|number|end|total|size|sentinel|limit|n|nr)"
)


def counts_the_others(name: str, values: dict[str, int]) -> bool:
    """Whether an enumerator is a final `COUNT` or `MAX`, which moves when the others grow."""
    first, *others = values
    if others and name != others[-1] and values[name] != max(values.values()):
        return False
    # `SIZE_LARGE` after `SIZE_SMALL` is a size, and `OP_MAX` after `OP_MIN` is an operation.
    own = set(_words(name)).difference(_words(first) if name != first else ())
    twin = ["min" if word == "max" else word for word in _words(name)]
    is_operation = any(_words(item) == twin for item in others if values[item] + 1 == values[name])
    return any(map(_SENTINEL.fullmatch, own)) and not is_operation


def _words(name: str) -> list[str]:
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower().split("_")
