"""AMD's architectures: how they are spelt, and which GPU runs which code.

A target is a processor and its settings, as in `gfx90a:sramecc+:xnack-`. A GPU's number is its
processor's digits, in hexadecimal. The sources are LLVM's "User Guide for AMDGPU Backend"
("Processors", "Generic Processors", "ELF Header") and "Clang Offload Bundler" ("Target ID").
"""

import re
from collections.abc import Collection
from itertools import product

from hetval import patterns
from hetval.errors import InputError
from hetval.model.gpu import Arch, Vendor

SPIRV = Arch("amd", True, 0, "amdgcnspirv")  # the runtime compiles it for the GPU that it finds

_KNOWN = (
    *(0x900, 0x906, 0x908, 0x90A, 0x942, 0x950, 0x1010, 0x1030, 0x1031, 0x1032),
    *(0x1100, 0x1101, 0x1102, 0x1103, 0x1150, 0x1151, 0x1200, 0x1201),
)
_PRODUCTS = {
    "gfx900": "mi25 vega56 vega64",
    "gfx906": "mi50 mi60 radeonvii",
    "gfx908": "mi100",
    "gfx90a": "mi200 mi210 mi250 mi250x",
    "gfx942": "mi300 mi300a mi300x mi308x mi325 mi325x",
    "gfx950": "mi350 mi350x mi355 mi355x",
    "gfx1010": "rx5700 rx5700xt",
    "gfx1030": "v620 w6800 rx6800 rx6800xt rx6900xt rx6950xt",
    "gfx1031": "rx6700xt",
    "gfx1100": "w7800 w7900 rx7900gre rx7900xt rx7900xtx",
    "gfx1101": "v710 w7700 rx7700xt rx7800xt",
    "gfx1102": "rx7600",
    "gfx1200": "rx9060 rx9060xt",
    "gfx1201": "r9700 rx9070 rx9070xt",
}
NAMES = {name: target for target, names in _PRODUCTS.items() for name in names.split()}

# Any other generic target serves the processors that start with its digits.
_GENERIC = {
    "9": (0x900, 0x902, 0x904, 0x906, 0x909, 0x90C),
    "9-4": (0x942, 0x940, 0x941, 0x950),
    "11": (*range(0x1100, 0x1110), *range(0x1150, 0x1160)),
}
# The processors by the low byte of a code object's e_flags, from 0x20 on.
_BY_FLAGS = (
    "600 601 700 701 702 703 704 - 801 802 803 810 900 902 904 906 "
    "908 909 90c 1010 1011 1012 1030 1031 1032 1033 602 705 805 1035 1034 90a "
    "940 1100 1013 1150 1103 1036 1101 1102 1200 1250 1151 941 942 - 1201 950 "
    "- 9-generic 10-1-generic 10-3-generic 11-generic 1152 - - 1153 12-generic 1251 12-5-generic "
    "- - - 9-4-generic"
)
_TARGET = patterns.lazy(
    r"gfx(?:(?P<digits>[1-9]\d?\d[0-9a-f])|(?P<generic>[1-9]\d?(?:-\d)?)-generic)"
    r"(?P<settings>(?::(?:sramecc|xnack)[+-])*)"
)
_WORD = (
    r"(?:--(?:offload-arch|amdgpu-target)=|\S*(?:gpu_targets?|hip_arch\w*|rocm_arch)(?::\w+)?=)?"
    rf"(?<![^\s,;=])(gfx[^\s,;]*|(?:{SPIRV.name}|{'|'.join(NAMES)})(?![^\s,;:])[^\s,;]*)"
)


def named(name: str) -> Arch | None:
    """The architecture of a target, such as `gfx90a:xnack-`. Its settings are put in order."""
    if name == SPIRV.name:
        return SPIRV
    if not (match := _TARGET.fullmatch(name)):
        return None
    settings = sorted(set(match["settings"].split(":")[1:]))
    if len({setting[:-1] for setting in settings}) < len(settings):
        return None
    number = _members(match["generic"])[0] if match["generic"] else int(match["digits"], 16)
    name = ":".join([name.partition(":")[0], *settings])
    return Arch("amd", False, number, name, family=bool(match["generic"]))


def gpu_named(text: str) -> Arch | None:
    """A target, or a product as people write it: `MI300X`, `Radeon RX 7900 XTX`, `mi250:xnack+`."""
    name, colon, settings = text.strip().lower().partition(":")
    short = re.sub(r"[\s_-]|amd|instinct|radeon(?![\s_-]*vii)|\b(?:ai|pro)\b", "", name)
    return named(NAMES.get(short, name) + colon + settings)


def take_archs(text: str) -> tuple[list[Arch], str]:
    """AMD's targets in a list or a line of options, and the rest of that text."""
    archs = []
    for word in re.findall(_WORD, text):
        if not (arch := gpu_named(word)):
            raise InputError(
                f"{word!r} is not a GPU architecture: write gfx90a, gfx90a:xnack- or gfx11-generic"
            )
        archs.append(arch)
    return archs, re.sub(_WORD, " ", text)


def of_code_object(flags: int, abi_version: int) -> Arch | None:
    """What an ELF header's e_flags and EI_ABIVERSION say; None for an unknown processor."""
    processor = dict(enumerate(_BY_FLAGS.split(), 0x20)).get(flags & 0xFF)
    settings = ""
    for name, shift in (("sramecc", 10), ("xnack", 8)) if abi_version >= 2 else ():
        settings += ("", "", f":{name}-", f":{name}+")[flags >> shift & 3]
    return named(f"gfx{processor}{settings}")


def _members(generic: str) -> tuple[int, ...]:
    major, _, minor = generic.partition("-")
    first = int(f"{major}{minor or 0}0", 16)
    return _GENERIC.get(generic, tuple(range(first, first + 16)))


def _settings(arch: Arch) -> dict[str, str]:
    return {setting[:-1]: setting[-1] for setting in arch.name.split(":")[1:]}


def _gpu(number: int) -> Arch:
    return Arch("amd", False, number, f"gfx{number:x}")


def _runs_on(code: Arch, gpu: Arch) -> bool:
    """A setting that either leaves open suits the other."""
    if code.portable:
        return True
    generic = code.name.removeprefix("gfx").partition("-generic")[0]
    if gpu.number not in (_members(generic) if code.family else (code.number,)):
        return False
    actual = _settings(gpu)
    return all(actual.get(name, value) == value for name, value in _settings(code).items())


def _modes(gpu: Arch, codes: Collection[Arch]) -> list[Arch]:
    asked = {name for code in codes if _runs_on(code, gpu) for name in _settings(code)}
    choices = [(f":{name}+", f":{name}-") for name in sorted(asked - set(_settings(gpu)))]
    return [named(gpu.name + "".join(chosen)) or gpu for chosen in product(*choices)]


AMD = Vendor("amd", "HIP", named, _gpu, _runs_on, _KNOWN, future=0xFFF00, modes=_modes)
