"""NVIDIA's architectures: how they are spelt, and which GPU runs which code.

`sm_80` is machine code and `compute_80` is PTX. A GPU is its compute capability: 80 for 8.0.
The rules are those of the CUDA C++ Programming Guide, "Binary Compatibility", "PTX
Compatibility" and "Feature Set Compiler Targets".
"""

import re
from typing import Literal

from hetval import patterns
from hetval.errors import InputError
from hetval.model.gpu import Arch, Vendor

# Desktop and server GPUs. Tegra's count only where code names them.
_KNOWN = (35, 37, 50, 52, 60, 61, 70, 75, 80, 86, 89, 90, 100, 103, 107, 120, 121)
TEGRA = frozenset({32, 53, 62, 72, 87, 110})  # machine code is shared with no other GPU

_RENAMED = {101: 110}  # CUDA 13 renumbered Thor, which is not of sm_100's family

# PTX ISA 7.0 came with CUDA 11.0, and 8.0 with 12.0. The minor numbers run in step but for
# these, from the PTX manual's release history.
_PTX_OUT_OF_STEP = {(8, 6): (12, 7), (8, 7): (12, 8), (8, 8): (12, 9)}
_PTX_BEFORE_7 = {(6, 5): (10, 2), (6, 4): (10, 1), (6, 3): (10, 0)}

# The Linux driver branch that each CUDA release came with, from the toolkit's release notes and
# the PTX manual's release history.
DRIVERS = {
    (9, 0): 384,
    (9, 1): 390,
    (9, 2): 396,
    (10, 0): 410,
    (10, 1): 418,
    (10, 2): 440,
    (11, 0): 450,
    (11, 1): 455,
    (11, 2): 460,
    (11, 3): 465,
    (11, 4): 470,
    (11, 5): 495,
    (11, 6): 510,
    (11, 7): 515,
    (11, 8): 520,
    (12, 0): 525,
    (12, 1): 530,
    (12, 2): 535,
    (12, 3): 545,
    (12, 4): 550,
    (12, 5): 555,
    (12, 6): 560,
    (12, 7): 565,
    (12, 8): 570,
    (12, 9): 575,
    (13, 0): 580,
    (13, 1): 590,
    (13, 2): 595,
    (13, 3): 610,
    (13, 4): 615,
}

_DECIDED_LATER = {"native", "all", "all-major", "none", "off", "auto", "common"}
_TORCH_NAMES = {
    "maxwell": "5.0 5.2+ptx",
    "pascal": "6.0 6.1+ptx",
    "volta": "7.0+ptx",
    "turing": "7.5+ptx",
    "ampere": "8.0 8.6+ptx",
    "ada": "8.9+ptx",
    "hopper": "9.0+ptx",
    "blackwell": "10.0 10.3 12.0 12.1+ptx",
    "rubin": "10.7+ptx",
}
_WORD = patterns.lazy(
    r"(?P<prefix>sm_?|compute_|lto_)?(?P<major>[1-9]\d?)(?P<dot>\.)?(?P<minor>\d)(?P<suffix>[af])?"
    r"(?P<ending>-real|-virtual|\+ptx)?"
)
_NVCC_OPTION = patterns.lazy(
    r"(?<![\w-])(?:--?(gencode|generate-code|arch|gpu-architecture|code|gpu-code))[= ]+(\S+)"
    r"|(?<!\S)(arch=\S+)"
)


def parse_archs(text: str, bare: Literal["both", "real"] = "both") -> tuple[Arch, ...]:
    """The code that a CMake, Spack or torch list, or a line of nvcc options, asks for.

    `bare` is what a plain `80` means: CMake and Spack compile both machine code and PTX.
    `native`, `all` and the like depend on the machine or the toolkit, and give nothing.
    """
    text = re.sub(r"""["'\[\]\\\ufeff]""", "", text).lower()
    options = _NVCC_OPTION.findall(text)
    if not options:
        return tuple(sorted(set(_parse_list(re.sub(r"\S*cuda\w*(:\w+)?\s*=", " ", text), bare))))
    archs: list[Arch] = []
    has_code = any(name in ("code", "gpu-code") for name, _, _ in options)
    for name, value, unnamed in options:
        if name in ("arch", "gpu-architecture"):
            # Alone, `-arch=sm_90a` stands for `-code=sm_90a,compute_90a,compute_90`; `f` too.
            named = [] if has_code else _parse_list(value, bare)
            archs += named + _parse_list(" ".join(f"compute_{target_of(a)}" for a in named), bare)
            archs += [arch(code.number, ptx=True) for code in named]
        else:
            archs += _parse_list(re.sub(r"arch=[^,]*|code=", "", value or unnamed), bare)
    return tuple(sorted(set(archs)))


def _parse_list(text: str, bare: str) -> list[Arch]:
    archs: list[Arch] = []
    for word in re.split(r"[\s,;]+", text):
        if word in _TORCH_NAMES:
            archs += _parse_list(_TORCH_NAMES[word], bare)
        elif match := _WORD.fullmatch(word):
            number, suffix = int(match["major"] + match["minor"]), match["suffix"] or ""
            archs += [arch(number, suffix, ptx=kind == "compute") for kind in _kinds(match, bare)]
        elif word and word not in _DECIDED_LATER:
            raise InputError(
                f"{word!r} is not a GPU architecture: write sm_80, compute_90, 80-real or 8.0+PTX"
            )
    return archs


def _kinds(word: re.Match[str], bare: str) -> tuple[str, ...]:
    if word["ending"] == "+ptx":
        return ("sm", "compute")
    if word["prefix"] == "compute_" or word["ending"] == "-virtual":
        return ("compute",)
    if word["prefix"] or word["ending"] or word["dot"] or bare == "real":
        return ("sm",)
    return ("sm", "compute")


def arch(number: int, suffix: str = "", *, ptx: bool = False) -> Arch:
    """Machine code or PTX for a compute capability."""
    name = f"{'compute' if ptx else 'sm'}_{number}{suffix}"
    return Arch("nvidia", ptx, number, name, family=suffix == "f")


def target_of(code: Arch) -> str:
    """What CMake and Spack call it: `90a` for `sm_90a`."""
    return code.name.partition("_")[2]


def _named(name: str) -> Arch | None:
    match = re.fullmatch(r"(sm|compute)_(\d{1,5})([af]?)", name)
    return arch(int(match[2]), match[3], ptx=match[1] == "compute") if match else None


def _runs_on(code: Arch, device: Arch) -> bool:
    built, gpu = (_RENAMED.get(one.number, one.number) for one in (code, device))
    if code.name.endswith("a"):
        return gpu == built
    if code.portable and not code.family:
        return gpu >= built
    if {gpu, built} & TEGRA:
        return gpu == built
    return gpu >= built and gpu // 10 == built // 10


NVIDIA = Vendor("nvidia", "CUDA", _named, arch, _runs_on, _KNOWN, future=9990)


def cuda_for_ptx(version: tuple[int, int]) -> tuple[int, int]:
    """The oldest CUDA release whose driver compiles PTX of this ISA version.

    Machine code runs on any driver of its major release; PTX has no such allowance.
    """
    if version < (7, 0):
        return _PTX_BEFORE_7.get(version, (9, 2))
    return _PTX_OUT_OF_STEP.get(version, (version[0] + 4, version[1]))


def last_toolkit(gpu: Arch) -> int | None:
    """The last major of CUDA that compiles for a GPU, if a later one has dropped it."""
    if gpu.vendor != NVIDIA.name or gpu.number >= 75:
        return None
    return 12 if gpu.number >= 50 else 11 if gpu.number >= 35 else 10


def describe_driver(cuda: tuple[int, int]) -> str:
    """Such as `a driver for CUDA 12.9 (575 or later)`."""
    branch = f" ({DRIVERS[cuda]} or later)" if cuda in DRIVERS else ""
    return f"a driver for CUDA {cuda[0]}.{cuda[1]}{branch}"
