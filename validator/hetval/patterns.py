"""Regular expressions for a module's top level. Most commands use few of them."""

import re
from typing import Any, AnyStr, cast


class _Deferred:
    def __init__(self, pattern: str | bytes, flags: int):
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        self.__dict__[name] = value = getattr(re.compile(self.pattern, self._flags), name)
        return value


def lazy(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """As `re.compile`, but on the first use of a method. It is no argument for `re`'s functions."""
    return cast(re.Pattern[AnyStr], _Deferred(pattern, flags))
