"""What a log says, with no judgement on why."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from hetval.model.report import LogStage, Severity

Kind = Literal[
    "unlinked",  # the linker lacks symbol `name`, at version `detail` if it gave one
    "unbound",  # the loader lacks it
    "defined",  # the linker saw `name` defined in file `detail`
    "loaded",  # the loader looked for a symbol in library `name`
    "duplicate-rpath",  # macOS refuses library `name` for repeating RPATH `detail`
    "library",  # library `name` is not found
    "indirect-library",  # the linker warns that it can't find `name`, which `detail` needs
    "conflict",  # the linker warns that libraries `name` and `detail` are both needed
    "package",  # CMake can't find package `name`
    "version",  # library `detail` lacks version `name`
    "device-function",  # ptxas lacks the body of `name`
    "host-compiler",  # nvcc refuses compiler `name`, with its limit in `detail`
    "architecture",  # the compiler refuses GPU architecture `name`
    "no-architecture",  # CMake was given none
    "no-kernel",  # the GPU can run none of a binary's code
    "new-ptx",  # the driver or ptxas is older than the PTX
    "module",  # the Fortran compiler can't read module file `name`
    "known",  # an entry of knowledge/messages gives its cause
    "error",  # any error line
    "aftermath",  # a driver or build tool reports that a step failed
]


@dataclass(frozen=True, eq=False)
class Known:
    """An entry of knowledge/messages. docs/explain.md describes its keys."""

    says: list[str]
    source: str
    example: str
    stage: LogStage | None = None
    means: Kind = "known"
    rule: str = ""
    message: str = ""
    fix: str = ""
    severity: Severity = "error"
    line: str = ""
    unless: str = ""
    near: str = ""
    yields: bool = False


@dataclass(frozen=True)
class Message:
    """A message whose meaning is known from its form."""

    kind: Kind
    line: int
    quote: str  # the log's line, cleaned
    name: str = ""
    detail: str = ""
    file: str = ""  # the source, object or binary that the line is about
    macos: bool = False
    stage: LogStage | None = None
    known: Known | None = None
    values: Mapping[str, str] = field(default_factory=dict, compare=False)  # of its entry's groups
    warns: bool = False  # the program printed it as a warning, and went on
    final: bool = False  # it tells of a lost extension, and the log ends there


@dataclass(frozen=True)
class Diagnostic:
    """A compiler's error or note about a line of source. Its texts are unwrapped."""

    line: int
    quote: str
    file: str
    source_line: int
    text: str  # the message and any source echoed after it
    english: bool = True
    surroundings: str = field(default="", compare=False, repr=False)  # the log on both sides
    notes: "tuple[Diagnostic, ...]" = ()
    stage: LogStage = "compile"


@dataclass(frozen=True)
class BuildLog:
    """A log's messages in order, without those of configure probes."""

    name: str
    messages: tuple[Message, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()
    lines: int = 0
    stopped_at: int | None = None  # the line at which there were too many errors to go on
    paths: tuple[str, ...] = ()  # the files that its errors and tracebacks name, likeliest first

    def of(self, *kinds: Kind) -> Iterator[Message]:
        """The messages of these kinds."""
        return (message for message in self.messages if message.kind in kinds)
