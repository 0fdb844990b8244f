"""What the package rules may ask about functions' types. Each answer costs time, so ask late."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import field

from hetval.model.binary import Binary
from hetval.model.types import Language, Types
from hetval.records import record


@record
class Prototypes:
    """Some functions' types, from debug information or from one header."""

    types: Types = ()
    rows: Mapping[str, int] = field(default_factory=dict)  # by symbol
    header: str = ""
    problem: str = ""  # why there are none


class TypeSource:
    """This one knows nothing."""

    def has_debug_information(self, binary: Binary) -> bool:
        """Whether it has DWARF, in itself or in a separate file."""
        return False

    def holds_fortran(self, binary: Binary) -> bool:
        """Whether its debug information names a Fortran compiler."""
        return False

    def defined(self, binary: Binary, wanted: Callable[[str], object]) -> Prototypes:
        """The wanted ones among its global functions, exported or not."""
        return Prototypes(problem="it has no debug information")

    def callers(self, binary: Binary, function: str) -> set[Language | None]:
        """The languages that call a function, its own or another's. None is one not known."""
        return {None}

    def integer_sizes(self, binary: Binary, functions: Collection[str]) -> tuple[set[int], bool]:
        """The sizes of the integers that it passes to these routines, and if that is sure."""
        return set(), False

    def fortran_interfaces(self) -> Prototypes:
        """What the installed Fortran modules declare."""
        return Prototypes()

    def declared(self, functions: Collection[str], definer: Binary) -> list[Prototypes]:
        """What each installed header says of them, except those that come with `definer`."""
        return []
