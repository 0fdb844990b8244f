"""A build path stands in text that is not run."""

import re

from hetval.model.devfiles import BuildFile
from hetval.model.rule import Excuse

IDLE_TEXT = Excuse(
    "idle-text",
    "A build path is in a script's help text, or in an indented `include` or `set_and_check` of a "
    "CMake file, which is taken for the branch that serves the build tree.",
)

_IDLE = {
    "script": re.compile(r"""(?im)^[ \t]*\w*(?:usage|help)\w*=(?:'[^']*'|"(?:\\.|[^"\\])*")"""),
    "cmake": re.compile(r"(?im)^[ \t]+(?:include|set_and_check)[ \t]*\(.*"),
}


def without_idle(file: BuildFile) -> BuildFile:
    """The file without such text. Its lines keep their numbers."""
    if not (idle := _IDLE.get(file.kind)):
        return file
    return file._replace(text=idle.sub(lambda text: "\n" * text[0].count("\n"), file.text))
