"""What a comparison of types finds, and how it came there."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from hetval.analysis.symbols.names import demangle
from hetval.model.rule import Excuse

# Whose the pointers are that a record keeps to itself: a private member's, which inline code may
# still follow; a Fortran module's, which nothing else can; or the C++ library's.
Internal = Literal["", "member", "module", "runtime"]


class Difference(NamedTuple):
    """One thing that changed. Unless it breaks programs, it is only a risk."""

    text: str
    breaks: bool = True
    excuse: Excuse | None = None  # the guess that makes it only a risk


class Allowance(NamedTuple):
    """A break that an excuse lets through."""

    excuse: Excuse
    name: str  # what a waiver matches
    line: str
    proven: bool = False


class Way(NamedTuple):
    """How the walk came to a type."""

    step: str
    before: "Way | None" = None
    why: str = ""  # the ground for `doubt`
    indirect: bool = False  # through a pointer, so programs need not know the type
    internal: Internal = ""
    lent: bool = False  # by a pointer that the library returned
    doubt: Excuse | None = None  # the guess that programs don't come this way

    def then(self, step: str) -> "Way":
        """One step further."""
        return self._replace(step=step, before=self)

    def doubted(self, excuse: Excuse, why: str) -> "Way":
        """The same way, on which a break is only a warning. The first doubt stands."""
        return self if self.doubt else self._replace(doubt=excuse, why=why)

    def __str__(self) -> str:
        steps, way = [self.step], self
        while way.before:
            way = way.before
            steps.append(way.step)
        return " -> ".join([demangle(steps.pop()), *reversed(steps)])


@dataclass
class Cause:
    """A type, a typedef or a symbol that changed, and the shortest way to it."""

    what: str
    way: Way
    differences: dict[Difference, None] = field(default_factory=dict)

    @property
    def route(self) -> str:
        """The way to it, unless it is the symbol itself."""
        return "" if str(self.way) == self.what else str(self.way)

    @property
    def name(self) -> str:
        """What a waiver matches: the symbol as it is linked, or the type's old name."""
        return self.what.partition(" (now ")[0] if self.route else self.way.step

    @property
    def breaks(self) -> bool:
        """Whether it is more than a risk."""
        return not self.way.doubt and any(difference.breaks for difference in self.differences)

    @property
    def excuse(self) -> Excuse | None:
        """The guess without which it would break programs."""
        own = next((item.excuse for item in self.differences if item.excuse), None)
        return None if self.breaks else self.way.doubt or own

    @property
    def summary(self) -> str:
        """All of it in one line."""
        details = "; ".join(dict.fromkeys(item.text for item in self.differences))
        notes = "; ".join(filter(None, (self.way.why, self.route and f"from {self.route}")))
        return f"{self.what}: {details}" + (f" ({notes})" if notes else "")
