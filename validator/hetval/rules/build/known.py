"""The findings of known messages, and the rules that only a log can show."""

import re
from collections.abc import Iterator, Sequence

from hetval.analysis.logs.case import Case
from hetval.analysis.symbols.names import demangle
from hetval.groups import distinct, group
from hetval.knowledge.messages import known_messages
from hetval.model.log import Known, Message
from hetval.model.report import Finding, Part, capped
from hetval.model.rule import Rule

VERSION_SKEW = Rule(
    "version-skew",
    "build",
    "A log shows packages that were built for other releases of each other",
    "An extension works only with the PyTorch, NumPy, Python or vendor library that it was "
    "compiled for, and installers don't always know which that is.",
    "Install releases that belong together, or rebuild the extension in this environment.",
)
GPU_UNAVAILABLE = Rule(
    "gpu-unavailable",
    "build",
    "A log shows that the GPU or its driver can't be used",
    "The driver is absent, half upgraded or hidden from a container or job, or the device is "
    "busy. It is a warning if the program said so as a warning, and went on.",
    "Mend the machine or the job's request. Rebuilding the program doesn't help.",
)
CPU_FALLBACK = Rule(
    "cpu-fallback",
    "build",
    "A log shows a program running on the CPU in place of the GPU",
    "The results are right and the exit status is 0, so it passes unnoticed. It is a warning, "
    "unless the program insisted on the GPU and stopped.",
    "Install the package's GPU build and the libraries that it opens.",
)
MPI_STARTUP = Rule(
    "mpi-startup",
    "build",
    "A log shows an MPI or NCCL job that could not start or connect",
    "The launcher refused the job, it shares no process manager interface (PMI) with the "
    "library, or no network transport works between the ranks.",
    "Use the MPI's own launcher, and choose a transport that the nodes have.",
)
TOOLCHAIN_CHANGE = Rule(
    "toolchain-change",
    "build",
    "A log shows source that this release of a compiler, CMake or CUDA refuses",
    "GCC 10, 14 and 15, gfortran 10, CMake 4 and CUDA 13 each refuse something that their "
    "predecessors took. A tool may also be too old for the source or its flags.",
    "Mend the source, or pass the flag that the finding names.",
)
MISSING_TOOL = Rule(
    "missing-tool",
    "build",
    "A log shows that a compiler or another program is absent or doesn't work",
    "The build or job calls a program that is not installed, not on PATH, or can't compile "
    "the simplest test.",
    "Install it or load its module, and list it among the recipe's build requirements.",
)
MISSING_FILE = Rule(
    "missing-file",
    "build",
    "A log shows that a header, module, source file or package is not found",
    "A dependency or its development files are not installed, or a build file names something "
    "that is gone. A shared library that is not found is `missing-library`.",
    "Install what provides it, or tell the build where it is.",
)
LINK_REFUSED = Rule(
    "link-refused",
    "build",
    "A log shows objects that can't be linked together",
    "Every symbol is there, but an object lacks -fPIC, is for another machine, is too large for "
    "the code model, or defines what another defines.",
    "Rebuild the object that the finding names.",
)
RESOURCE_LIMIT = Rule(
    "resource-limit",
    "build",
    "A log shows a build or job that ran out of memory, time or another limit",
    "A bare `Killed` is only a warning beside the failure, since a person or a scheduler may "
    "have sent the signal.",
    "Run fewer jobs at once, or ask for more.",
)
PROGRAM_FAULT = Rule(
    "program-fault",
    "build",
    "A log shows a run-time check catching a fault in the program or its input",
    "Such as an index out of bounds or a kernel's illegal address. A crash that says no more "
    "than its signal has no known cause, and makes the report incomplete.",
    "Find the line with the tool that the finding names.",
)

_SLOT = re.compile(r"\{(\w+)(?:\|([^}]*))?\}")
_SAME_FAILURE = 100  # lines


def check(case: Case, others: Sequence[Finding]) -> Iterator[Finding]:
    """One finding for each entry. One that `yields` gives way to a closer account nearby."""
    first_on_line = {message.line: message for message in reversed([*case.log.of("known")])}
    shown = group(reversed(first_on_line.values()), lambda message: message.known)
    told = [finding.line or 0 for finding in others if finding.severity == "error"]
    for known in sorted(filter(shown.__contains__, known_messages()), key=lambda k: k.yields):
        finding = _finding(case, known, shown[known])
        line = finding.line or 0
        if not (known.yields and any(abs(line - other) <= _SAME_FAILURE for other in told)):
            told += [line] if finding.severity == "error" else []
            yield finding


def _finding(case: Case, known: Known, messages: list[Message]) -> Finding:
    messages = [message for message in messages if not message.warns] or messages
    messages = [message for message in messages if message.values] or messages
    first, names = messages[0], distinct(message.name for message in messages if message.name)
    values = {"file": first.file.rpartition("/")[2], **first.values, "name": demangle(first.name)}

    def filled(text: str) -> str:
        text = " ".join(text.split())
        return _SLOT.sub(lambda slot: values.get(slot[1]) or slot[2] or "", text)

    severity = "warning" if first.warns else known.severity
    finding = Finding(
        known.rule,
        "error" if any(message.final for message in messages) else severity,
        "",
        filled(known.message),
        capped([demangle(name) for name in names[1:]]),
        filled(known.fix),
        parts=tuple(map(Part, names)),
    )
    return case.cite(finding, messages)
