"""What a recipe tells nvcc: its host compiler and the GPU architectures."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rattler import RepoDataRecord

from hetval.analysis.loading.specs import spec_name
from hetval.ecosystems.conda import gpu_lists
from hetval.ecosystems.conda.axes import COMPILER_KEYS, axes, first_value
from hetval.ecosystems.conda.packager import packager_for
from hetval.ecosystems.conda.recipes import locate_key, read_text
from hetval.knowledge.gpus import names_of
from hetval.knowledge.toolkits import toolkit
from hetval.model.gpu import Arch
from hetval.model.recipe import Rendering
from hetval.model.report import Finding, Place, Unchecked
from hetval.rules.matrix.gpu_arch_unsupported import check_architectures
from hetval.rules.matrix.host_compiler import check_host_compiler

_NVCC = re.compile(r"(cuda-)?nvcc|cuda-(compiler|toolkit)|cuda_(linux|win)-")
_SETS_HOST = re.compile(
    r"(?:CUDAHOSTCXX|CUDA_HOST_COMPILER|NVCC_CCBIN|-ccbin|compiler-bindir)\W*(\S+)"
)
_HOST_PACKAGES = {"gcc": ("gxx_", "gcc_"), "clang": ("clangxx_", "clang_")}


def architectures(rendering: Rendering) -> tuple[tuple[Arch, ...], Place]:
    """The architectures asked for and where, if the recipe states one list for certain."""
    return gpu_lists.stated(rendering)[:2]


def default_architectures(
    rendering: Rendering, build_tools: Sequence[RepoDataRecord]
) -> tuple[Arch, ...]:
    """Those from nvcc's activation, if the recipe states none. A build may ignore them."""
    if gpu_lists.stated(rendering).archs:
        return ()
    return gpu_lists.stated(rendering, gpu_lists.activation(build_tools)).archs


def check_nvcc(
    rendering: Rendering, build_tools: Sequence[RepoDataRecord]
) -> Iterator[Finding | Unchecked]:
    """Apply the toolkit's limits. `build_tools` is empty if the build environment is unsolved."""
    specs = [spec for output in rendering.outputs for spec in output.build]
    cuda, family, _ = axes(rendering)
    if not any(map(_NVCC.match, specs)):
        if cuda != "none" and "cuda_compiler_version" in rendering.keys and not toolkit(cuda):
            yield Unchecked(rendering.name, "toolkit", f"the limits of CUDA {cuda} are unknown")
        return
    solved = {record.name.normalized: str(record.version) for record in build_tools}
    if "." not in cuda:  # none, or only a major
        cuda = ".".join(solved.get("cuda-version", cuda).split(".")[:2])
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
    yield from _check_list(rendering, cuda, build_tools)


def _check_list(
    rendering: Rendering, cuda: str, build_tools: Sequence[RepoDataRecord]
) -> Iterator[Finding | Unchecked]:
    archs, place, why = gpu_lists.stated(rendering)
    if archs:
        yield from check_architectures(rendering.name, cuda, archs, place)
        return
    if archs := default_architectures(rendering, build_tools):
        why = f"a build may ignore the list from nvcc's activation: {' '.join(names_of(archs))}"
        for item in check_architectures(rendering.name, cuda, archs, place):
            yield replace(item, severity="warning") if isinstance(item, Finding) else item
    yield Unchecked(rendering.name, "GPU architectures", why)


def _pinned_version(spec: str) -> str:
    """The version in `gxx_linux-64 14.*`; nothing for a range."""
    pin = re.fullmatch(r"\S+\s+=*(\d[\d.]*)\*?(\s.*)?", spec)
    return pin[1] if pin else ""


def _scripts(rendering: Rendering) -> str:
    """The recipe's shell code, without comments."""
    texts = [read_text(file) for file in sorted(rendering.recipe.folder.glob("*.sh"))]
    for output in rendering.outputs:
        texts += [output.script, *(f'{name}="{v}"' for name, v in output.script_env.items())]
    return re.sub(r"(?m)(^|\s)#.*", "", "\n".join(texts))
