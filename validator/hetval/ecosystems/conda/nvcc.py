"""What a recipe tells nvcc: its host compiler and the GPU architectures."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from rattler import RepoDataRecord

from hetval.analysis.loading.specs import spec_name
from hetval.ecosystems.conda.axes import COMPILER_KEYS, axes, first_value
from hetval.ecosystems.conda.packager import packager_for
from hetval.ecosystems.conda.recipes import locate, locate_key, read_text
from hetval.errors import InputError
from hetval.knowledge.nvidia import parse_archs
from hetval.model.gpu import Arch
from hetval.model.recipe import Rendering
from hetval.model.report import Finding, Place, Unchecked
from hetval.rules.matrix.gpu_arch_unsupported import check_architectures
from hetval.rules.matrix.host_compiler import check_host_compiler

_ARCH_NAME = r"\w*(?:cuda|gpu)_?arch\w*"
_ARCH_LIST = re.compile(rf"""{_ARCH_NAME}=(?:"([^"]*)"|'([^']*)'|([^\s"']+))""", re.IGNORECASE)
_GENCODE = re.compile(r"-gencode[= ]+arch=\w+,code=\S+|-arch[= ]sm_\w+")
_CHOOSES = re.compile(r"\b(?:if|case)\b.*(?:cuda\w*(?:version|major)\W*(?:\sin\b|.*\d))", re.I)
_SETS_HOST = re.compile(
    r"(?:CUDAHOSTCXX|CUDA_HOST_COMPILER|NVCC_CCBIN|-ccbin|compiler-bindir)\W*(\S+)"
)
_HOST_PACKAGES = {"gcc": ("gxx_", "gcc_"), "clang": ("clangxx_", "clang_")}


def architectures(rendering: Rendering) -> tuple[tuple[Arch, ...], Place]:
    """The architectures asked for and where, if the recipe states one list for certain."""
    stated = [rendering.keys, *(output.script_env for output in rendering.outputs)]
    for name, value in (item for values in stated for item in values.items()):
        if re.fullmatch(_ARCH_NAME, name, re.IGNORECASE) and (archs := _parsed(value)):
            return archs, locate_key(name, rendering)
    script = _scripts(rendering)
    lists = {"".join(groups) for groups in _ARCH_LIST.findall(script)}
    if options := " ".join(_GENCODE.findall(script)):
        lists.add(options)
    if len(lists) != 1 or _CHOOSES.search(script):
        return (), Place()
    files = [*_script_files(rendering), rendering.recipe.file]
    return _parsed(lists.pop()), locate(f"(?i){_ARCH_NAME}=|{_GENCODE.pattern}", files)


def check_nvcc(
    rendering: Rendering, build_tools: Sequence[RepoDataRecord]
) -> Iterator[Finding | Unchecked]:
    """Apply the toolkit's limits. `build_tools` is empty if the build environment is unsolved."""
    specs = [spec for output in rendering.outputs for spec in output.build]
    if not any(re.match("(cuda-)?nvcc|cuda-(compiler|toolkit)", spec) for spec in specs):
        return
    cuda, family, _ = axes(rendering)
    solved = {record.name.normalized: str(record.version) for record in build_tools}
    cuda = ".".join(solved.get("cuda-version", cuda).split(".")[:2]) if cuda == "none" else cuda
    script = _scripts(rendering)
    if first_value(rendering.keys, COMPILER_KEYS) in ("icc", "icpc"):
        family = "icc"
    for chosen in _SETS_HOST.findall(script):
        if not re.match(r"CXX\b|CC\b", chosen):  # `$CXX` is the variant's compiler again
            family = "clang" if "clang" in chosen.lower() else "gcc"
    prefixes = _HOST_PACKAGES.get(family, ())
    pins = [_pinned_version(spec) for spec in specs if spec_name(spec).startswith(prefixes)]
    pins += [version for name, version in solved.items() if name.startswith(prefixes)]
    yield from check_host_compiler(
        rendering.name,
        cuda,
        family,
        next((pin for pin in pins if pin), ""),
        packager_for(rendering.recipe.file),
        forced="allow-unsupported-compiler" in script,
        place=locate_key("cxx_compiler_version" if prefixes else "cxx_compiler", rendering),
    )
    yield from check_architectures(rendering.name, cuda, *architectures(rendering))


def _pinned_version(spec: str) -> str:
    """The version in `gxx_linux-64 14.*`; nothing for a range."""
    pin = re.fullmatch(r"\S+\s+=*(\d[\d.]*)\*?(\s.*)?", spec)
    return pin[1] if pin else ""


def _parsed(text: str) -> tuple[Arch, ...]:
    with suppress(InputError):  # such as a shell variable
        return parse_archs(text)
    return ()


def _script_files(rendering: Rendering) -> list[Path]:
    return sorted(rendering.recipe.folder.glob("*.sh"))


def _scripts(rendering: Rendering) -> str:
    """The recipe's shell code, without comments."""
    texts = [read_text(file) for file in _script_files(rendering)]
    for output in rendering.outputs:
        texts += [output.script, *(f'{name}="{v}"' for name, v in output.script_env.items())]
    return re.sub(r"(?m)(^|\s)#.*", "", "\n".join(texts))
