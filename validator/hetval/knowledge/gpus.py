"""Which GPU runs which code, whoever makes it. A new vendor is one more table."""

from collections.abc import Collection, Iterable

from hetval.knowledge.nvidia import NVIDIA
from hetval.model.gpu import Arch

_VENDORS = {vendor.name: vendor for vendor in (NVIDIA,)}


def arch_named(name: str) -> Arch:
    """The architecture that a file or a report names. An unknown name is a `ValueError`."""
    for vendor in _VENDORS.values():
        if found := vendor.arch(name):
            return found
    raise ValueError(f"{name!r:.40} is an unknown GPU architecture")


def names_of(archs: Iterable[Arch]) -> tuple[str, ...]:
    """Each name once, in order."""
    return tuple(arch.name for arch in sorted(set(archs)))


def known_gpus() -> list[Arch]:
    """Every vendor's usual GPUs."""
    return [vendor.gpu(number) for vendor in _VENDORS.values() for number in vendor.known]


def runs_on(code: Arch, gpu: Arch) -> bool:
    """Whether a GPU can run this code, or have the driver compile it."""
    return code.vendor == gpu.vendor and _VENDORS[code.vendor].runs_on(code, gpu.number)


def runs_on_future_gpus(code: Arch) -> bool:
    """Whether it will serve generations that don't exist yet."""
    vendor = _VENDORS[code.vendor]
    return vendor.runs_on(code, vendor.future)


def gpus_running(codes: Collection[Arch]) -> list[Arch]:
    """The GPUs that can run at least one of these."""
    gpus = sorted({*known_gpus(), *(_VENDORS[code.vendor].gpu(code.number) for code in codes)})
    return [gpu for gpu in gpus if any(runs_on(code, gpu) for code in codes)]


def lost_gpus(old: Collection[Arch], new: Collection[Arch]) -> tuple[str, ...]:
    """The GPUs that can run some of the old code and none of the new."""
    return names_of(gpu for gpu in gpus_running(old) if not any(runs_on(c, gpu) for c in new))


def promised_by(promise: Arch) -> list[Arch]:
    """Machine code promises one GPU. Portable or family code promises all that it would run on."""
    vendor = _VENDORS[promise.vendor]
    wanted = [promise.number]
    if promise.portable or promise.family:
        wanted += [gpu for gpu in (*vendor.known, vendor.future) if vendor.runs_on(promise, gpu)]
    return [vendor.gpu(number) for number in sorted(set(wanted))]


def serves(codes: Collection[Arch], promise: Arch) -> bool:
    """Whether every GPU that is promised can run some of the code."""
    return all(any(runs_on(code, gpu) for code in codes) for gpu in promised_by(promise))
