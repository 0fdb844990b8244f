"""CUDA code given to a host compiler."""

import re
from collections.abc import Iterator

from hetval.analysis.logs.case import Case
from hetval.analysis.logs.undeclared import undeclared
from hetval.groups import distinct, group
from hetval.model.log import Diagnostic, Message
from hetval.model.report import Finding
from hetval.model.rule import Rule

CUDA_SOURCE = Rule(
    "cuda-source",
    "build",
    "CUDA code was given to a host compiler",
    "gcc, clang and Intel's compilers know neither blockIdx nor <<<...>>>, whatever headers are "
    "included. nvcc, too, hands a file to the host compiler unless its name ends in .cu. Other "
    "errors in the same file follow from this one and are not reported.",
    "Rename the file to .cu and compile it with nvcc, or pass it to `nvcc -x cu`.",
)

_BUILT_IN = (
    r"(?P<name>(?:block|thread)Idx|(?:block|grid)Dim|__(?:global|device|shared|constant)__"
    r"|__syncthreads|__syncwarp|__shfl\w*_sync|__launch_bounds__)"
)
_SYMBOL = re.compile(rf"{_BUILT_IN}(?:\(.*)?")
# Older GCC names no culprit, but echoes the line.
_ECHOED = re.compile(rf"expected (?:constructor|'=').{{0,80}}? before '\w+'[\d |]*{_BUILT_IN}")
_FOREIGN = re.compile(rf"[^']{{0,60}}' ?{_BUILT_IN} ?'")
_SYNTAX = re.compile(r"(?:expected (?:an? |primary-)?expression|(?:syntax|parse) error)")
_AT_ANGLE = re.compile(r"[^'|]{0,60}?\W([<>])(?:'|\W* token)[^|]*$")
_LAUNCH = "<<<...>>>"


def check(case: Case) -> Iterator[Finding]:
    """One finding for all the files in which a host compiler met CUDA's words or syntax."""
    signs: dict[Diagnostic | Message, str] = {
        message: message.name for message in case.log.of("unlinked") if is_built_in(message.name)
    }
    # Source compiled at run time, such as OpenCL's, has a label in place of a file name.
    in_files = [error for error in case.log.diagnostics if re.search(r"^$|\.[\w+]+$", error.file)]
    lines = group(in_files, lambda error: (error.file, error.source_line))
    for errors in lines.values():
        signs |= {error: name for error in errors if (name := _built_in(error))}
        if _is_launch(errors):
            signs.setdefault(errors[0], _LAUNCH)
    if not signs:
        return
    files = distinct(error.file for error in signs if error.file)
    names = ", ".join(distinct(signs.values()))
    yield case.finding(
        CUDA_SOURCE,
        list(signs),
        "CUDA code went to a host compiler, which knows neither its built-in names nor its "
        "kernel launches; only nvcc does",
        _fix(files[0].rpartition("/")[2] if files else ""),
        [f"not understood: {names}", *([f"in: {', '.join(files)}"] if files else [])],
    )


def is_built_in(symbol: str) -> bool:
    """Whether it is one of CUDA's words, which a header may declare but only nvcc defines."""
    return _SYMBOL.fullmatch(symbol) is not None


def _built_in(error: Diagnostic) -> str | None:
    if is_built_in(name := undeclared(error)):
        return name
    match = (_ECHOED if error.english else _FOREIGN).match(error.text)
    return match["name"] if match else None


def _is_launch(errors: list[Diagnostic]) -> bool:
    """Whether the errors on one source line are those of a kernel launch."""
    if errors[0].file.endswith(".cu"):  # nvcc has its own reasons to refuse a launch
        return False
    syntax = [error.text for error in errors if _SYNTAX.match(error.text) or not error.english]
    if any(re.search(r"[\w>] ?<<<(?!<)", text) for text in syntax):
        return True
    # Without the source echoed, a launch is an error at `<` and then one at `>`. The kernel's own
    # name may be unknown too, since its definition was refused.
    tokens = [match[1] for match in map(_AT_ANGLE.match, syntax) if match]
    others = [error for error in errors if error.text not in syntax]
    return all(map(undeclared, others)) and tokens[:2] == ["<", ">"]


def _fix(file: str) -> str:
    stem, _, extension = file.rpartition(".")
    cmake = " In CMake, enable the CUDA language."
    if extension in ("", "o", "a", "so"):
        return CUDA_SOURCE.remedy + cmake
    if extension in ("h", "hh", "hpp", "cuh", "inl", "cu"):
        return (
            f"Compile {file}, and every file that includes it, as .cu with nvcc, or keep its "
            f"kernels from host code with #ifdef __CUDACC__.{cmake}"
        )
    return f"Rename {file} to {stem}.cu and compile it with nvcc, or use `nvcc -x cu`.{cmake}"
