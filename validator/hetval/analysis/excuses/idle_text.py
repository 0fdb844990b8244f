"""A build path stands in text that may never be run."""

import re

from hetval import patterns
from hetval.model.devfiles import BuildFile
from hetval.model.rule import Excuse

IDLE_TEXT = Excuse(
    "idle-text",
    "A build path is in an `include` or `set_and_check` inside an `if` of a CMake file, which may "
    "be the branch that serves the build tree, and remains a warning. Or it is in a text of "
    "several lines that a script only prints, which is proven.",
    risk="a branch of it reads a file from a build folder",
    fix="Remove the branch for the build tree from the installed file.",
)

_TEXT = patterns.lazy(
    r"""(?m)^[ \t]*(\w+)=('[^'\n]*\n[^']*'|"(?:\\.|[^"\\\n])*\n(?:\\.|[^"\\])*")"""
)
_READS = patterns.lazy(r"(?i)\s*(?:include|set_and_check)\s*\(")
_BRANCH = patterns.lazy(r"(?i)\s*(end)?if\s*\(")


def without_idle(file: BuildFile) -> BuildFile:
    """The file without such text. Its lines keep their numbers."""
    if file.kind == "script":
        return file._replace(text=_TEXT.sub(lambda text: _unless_printed(text, file), file.text))
    if file.kind != "cmake":
        return file
    lines, depth = [], 0
    for line in file.text.split("\n"):
        if branch := _BRANCH.match(line):
            depth += -1 if branch[1] else 1
        lines.append("" if depth > 0 and _READS.match(line) else line)
    return file._replace(text="\n".join(lines))


def _unless_printed(text: re.Match[str], file: BuildFile) -> str:
    uses = re.findall(rf"(?m)^.*\$\{{?{text[1]}\b", file.text) if "/" in text[2] else []
    is_printed = all(re.search(r"\b(echo|printf|cat)\b|ECHO", line) for line in uses)
    return "\n" * text[0].count("\n") if is_printed else text[0]
