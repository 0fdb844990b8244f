"""What people call NVIDIA's GPUs, and processors.

From NVIDIA's list of compute capabilities, and GCC's names for -march and -mcpu.
"""

import re

from hetval.knowledge import nvidia
from hetval.model.gpu import Arch

_GPUS = {
    35: r"k20[cmx]?|k40[cm]?",
    37: r"k80",
    50: r"m10",
    52: r"m40|m60|gtx9[5-8]0(ti)?",
    60: r"g?p100",
    61: r"p40?|p[2456]000|gtx10[5-8]0(ti)?|titanxp",
    70: r"g?v100s?|titanv|volta",
    72: r"(agx)?xavier(nx)?",
    75: r"t4g?|t(400|600|1000)|(gtx16|rtx20)[5-8]0(ti|super)?|quadrortx[4568]000|titanrtx|turing",
    80: r"a100|a800|a30",
    86: r"a2|a10g?|a16|a40|(rtx)?a[124-6][05]00|rtx30[5-9]0(ti)?",
    87: r"(agx)?orin(nx|nano)?",
    89: r"l4|l20|l40s?|rtx40[5-9]0(ti)?(super)?|rtx\d{4}ada(generation)?|ada",
    90: r"g?h200|h100|h800|h20|hopper",
    100: r"g?b200|b100",
    103: r"g?b300",
    110: r"(agx)?thor",
    120: r"rtx50[5-9]0(ti)?|rtxpro\d{4}(blackwell.*)?",
    121: r"gb10|dgxspark",
}
_BRAND = r"^(nvidia)?(geforce|tesla|jetson|quadro(?!rtx))?"
_BOARD = r"(?<![a-z\d])(\d+ ?gb?|sxm\d?|pcie|nvl\d*|hbm\de?)(?![a-z\d])"
_CAPABILITY = re.compile(r"(?:sm|compute|cc)?([1-9]\d?)\.?(\d)[af]?")
_OTHERS = (30, 88, 101, 107)

# By archspec's name.
_CPUS = {
    "x86_64": "amd64 x64 x86-64-v1",
    "zen": "zen1 znver1 naples",
    "zen2": "znver2 rome",
    "zen3": "znver3 milan",
    "zen4": "znver4 genoa bergamo",
    "zen5": "znver5 turin",
    "mic_knl": "knl knights-landing",
    "skylake_avx512": "skylake-sp skylake-x skylake-server",
    "cascadelake": "cascadelake-server cooperlake",
    "icelake": "icelake-server icelake-client",
    "sapphirerapids": "emeraldrapids graniterapids",
    "aarch64": "arm64 armv8-a",
    "neoverse_n1": "graviton2 altra",
    "neoverse_v1": "graviton3",
    "neoverse_v2": "graviton4 grace",
    # Linux clusters run them little-endian.
    "power8le": "power8",
    "power9le": "power9",
    "power10le": "power10",
}
# One digit of a model's number tells its generation: EPYC's last, and Xeon Scalable's second.
_SERVERS = {
    r"epyc[789]\w\w([1-5])": ("zen", "zen2", "zen3", "zen4", "zen5"),
    r"xeon(?:bronze|silver|gold|platinum)\d([1-5])\d\d": (
        "skylake_avx512", "cascadelake", "icelake", "sapphirerapids", "sapphirerapids",
    ),
}  # fmt: skip


def plain(name: str) -> str:
    """A name without its letter case and separators."""
    return re.sub(r"[\s_-]", "", name.lower())


CPU_NAMES = {plain(other): name for name, others in _CPUS.items() for other in others.split()}


def server_cpu(text: str) -> str | None:
    """archspec's name for a model, also as lscpu has it: `AMD EPYC 7742 64-Core Processor`."""
    name = plain(text).replace("(r)", "")
    for pattern, generations in _SERVERS.items():
        if match := re.search(pattern, name):
            return generations[int(match[1]) - 1]
    return None


def nvidia_gpu(text: str) -> Arch | None:
    """From `sm_90`, `9.0` or a product, also as nvidia-smi has it: `NVIDIA A100-SXM4-40GB`."""
    name = re.sub(_BRAND, "", plain(re.sub(_BOARD, "", text.lower())))
    if match := _CAPABILITY.fullmatch(name):
        number = int(match[1] + match[2])
        known = (*nvidia.NVIDIA.known, *nvidia.TEGRA, *_OTHERS)
        return nvidia.arch(number) if number in known or max(known) < number < 300 else None
    numbers = (number for number, names in _GPUS.items() if re.fullmatch(names, name))
    return next(map(nvidia.arch, numbers), None)
