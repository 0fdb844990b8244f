"""At which stage a message was printed."""

from hetval.logs.patterns import compiled
from hetval.model.log import Kind
from hetval.model.report import LogStage

_OF_KIND: dict[Kind, LogStage] = {
    **dict.fromkeys(("unlinked", "defined", "library", "indirect-library", "conflict"), "link"),
    **dict.fromkeys(("unbound", "loaded", "duplicate-rpath"), "load"),
    **dict.fromkeys(("package", "no-architecture"), "configure"),
    **dict.fromkeys(("device-function", "host-compiler", "architecture", "module"), "compile"),
    "no-kernel": "run",
}
_OTHERWISE: dict[Kind, LogStage] = {"version": "load", "new-ptx": "run"}
# For the rest, the words of the line tell. The first match wins.
_OF_WORDS: dict[LogStage, str] = {
    "solve": r"(?i)concretiz|unsatisf|solving|not solve|resolution|matching distribution",
    "configure": r"CMake Error|configure: |meson\.build|Configuring incomplete",
    "link": r"(?:^|[\s/-])(?:ld|ld64|lld|mold|collect2|nvlink)(?:\.\w+)? ?:|linker command|LNK\d",
    "compile": r"\.(?i:[ch](?:c|pp|xx)?|cuh?|f\d*)[:(]\d+[:)\d]* ?(?:fatal |catastrophic )?error"
    r"|\b(?:nvcc|ptxas|cc1\w*|gcc|clang|gfortran)\b[^/]{0,20}(?:fatal|error)|\+\+: | at \(1\)"
    r"|errors? generated|compilation|^FAILED: \S+\.o\b|\.o\] Error",
    "load": r"ImportError|ModuleNotFound|dlopen|dyld|loading shared|symbol lookup",
    "run": r"^[\w.]+(?:Error|Exception):|Traceback|[Rr]untime|Fatal error in|FAILED\s|srun|slurm",
}


def stage_of(kind: Kind, line: str) -> LogStage | None:
    """None for an error whose line doesn't tell."""
    told = (stage for stage, words in _OF_WORDS.items() if compiled(words).search(line))
    return _OF_KIND.get(kind) or next(told, _OTHERWISE.get(kind))
