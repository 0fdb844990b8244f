"""How each compiler says that it doesn't know a name."""

import re

from hetval.model.log import Diagnostic

_UNDECLARED = re.compile(
    r"\W{0,3}(\w+)\W{0,3} ?(?:was not declared|undeclared|has not been declared|does not name)"
    r"|(?:use of undeclared identifier|unknown type name|identifier|call to undeclared function"
    r"|implicit declaration of function|there are no arguments to) \W{0,3}(\w+)",
    re.ASCII,
)


def undeclared(error: Diagnostic) -> str:
    """The name that an error calls unknown; empty for any other error."""
    match = _UNDECLARED.match(error.text)
    return (match[1] or match[2]) if match else ""
