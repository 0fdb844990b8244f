"""Which GPU runs which code, whoever makes it. A new vendor is one more table."""

import re
from collections.abc import Collection, Iterable

from hetval.knowledge import amd, nvidia
from hetval.model.gpu import Arch

_VENDORS = {vendor.name: vendor for vendor in (nvidia.NVIDIA, amd.AMD)}


def parse_archs(text: str) -> tuple[Arch, ...]:
    """A user's list of any vendors' architectures. A plain `80` is machine code."""
    own, rest = amd.take_archs(re.sub(r"""["'\[\]\\\ufeff]""", "", text).lower())
    return tuple(sorted({*own, *nvidia.parse_archs(rest, bare="real")}))


def language_of(arch: Arch) -> str:
    """CUDA or HIP."""
    return _VENDORS[arch.vendor].language


def arch_named(name: str) -> Arch:
    """The architecture that a file or a report names. An unknown name is a `ValueError`."""
    for vendor in _VENDORS.values():
        if found := vendor.arch(name):
            return found
    raise ValueError(f"{name!r:.40} is an unknown GPU architecture")


def names_of(archs: Iterable[Arch]) -> tuple[str, ...]:
    """Each name once, in order."""
    return tuple(arch.name for arch in sorted(set(archs)))


def known_gpus(vendor: str = "nvidia") -> list[Arch]:
    """A vendor's usual GPUs."""
    return [*map(_VENDORS[vendor].gpu, _VENDORS[vendor].known)]


def runs_on(code: Arch, gpu: Arch) -> bool:
    """Whether a GPU can run this code, or have the driver compile it."""
    return code.vendor == gpu.vendor and _VENDORS[code.vendor].runs_on(code, gpu)


def runs_on_future_gpus(code: Arch) -> bool:
    """Whether it will serve generations that don't exist yet."""
    vendor = _VENDORS[code.vendor]
    return vendor.runs_on(code, vendor.gpu(vendor.future))


def gpus_running(codes: Collection[Arch]) -> list[Arch]:
    """The GPUs that can run at least one of these."""
    gpus = {gpu for vendor in _VENDORS for gpu in known_gpus(vendor)}
    gpus |= {_VENDORS[code.vendor].gpu(code.number) for code in codes if code.number}
    return [gpu for gpu in sorted(gpus) if _runs_any(codes, gpu)]


def unserved_modes(codes: Collection[Arch], gpu: Arch) -> list[Arch]:
    """The settings, of those that `gpu` leaves open, in which it runs none of the code."""
    return [mode for mode in _VENDORS[gpu.vendor].modes(gpu, codes) if not _runs_any(codes, mode)]


def lost_gpus(old: Collection[Arch], new: Collection[Arch]) -> tuple[str, ...]:
    """The GPUs that can run some of the old code and none of the new."""
    lost = (mode for gpu in gpus_running(old) for mode in unserved_modes(new, gpu))
    return names_of(mode for mode in lost if _runs_any(old, mode))


def promised_by(promise: Arch) -> list[Arch]:
    """Machine code promises one GPU. Portable or family code promises all that it would run on."""
    vendor = _VENDORS[promise.vendor]
    usual = [vendor.gpu(promise.number)] if promise.number else []
    if promise.portable or promise.family:
        usual += [*known_gpus(vendor.name), vendor.gpu(vendor.future)]
    modes = {mode for gpu in usual for mode in vendor.modes(gpu, [promise])}
    return sorted(mode for mode in modes if runs_on(promise, mode))


def serves(codes: Collection[Arch], promise: Arch) -> bool:
    """Whether every GPU that is promised can run some of the code."""
    return all(_runs_any(codes, gpu) for gpu in promised_by(promise))


def _runs_any(codes: Iterable[Arch], gpu: Arch) -> bool:
    return any(runs_on(code, gpu) for code in codes)
