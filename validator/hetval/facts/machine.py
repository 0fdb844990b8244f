"""Describe the machine that hetval runs on, with no privilege and no toolkit."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hetval.binary.loader.ldso import THIS_MACHINE, Loader
from hetval.binary.read import Reader
from hetval.errors import InputError
from hetval.groups import distinct, group
from hetval.knowledge import mpi, x86
from hetval.knowledge.cuda_drivers import LIBCUDA, NVML
from hetval.knowledge.symbol_versions import RUNTIMES, newest_of_each
from hetval.machines.read import described
from hetval.machines.write import to_data
from hetval.model.binary import Binary
from hetval.model.machine import HERE, Machine

KFD_NODES = Path("/sys/class/kfd/kfd/topology/nodes")
NVIDIA_MODULE = Path("/proc/driver/nvidia")
_SRAM_ECC = 0x0400_0000  # HSA_CAP_SRAM_EDCSUPPORTED, in Linux's uapi/linux/kfd_sysfs.h
_HAS_SRAM_ECC = re.compile(r"gfx9(0[68a]|[45].)")


def resolved(machines: Iterable[Machine]) -> tuple[Machine, ...]:
    """With `here` described, and each machine once. Findings know a machine by its name."""
    given = [
        replace(this_machine(), name=one.name) if replace(one, name=HERE.name) == HERE else one
        for one in machines
    ]
    by_name = group(given, lambda machine: machine.name)
    for name, same in by_name.items():
        if any(to_data(one) != to_data(same[0]) for one in same):
            raise InputError(f"two machines are named {name!r:.60}; give each a name of its own")
    return tuple(same[0] for same in by_name.values())


def this_machine() -> Machine:
    """What can't be found out is left out."""
    machine = _with_libraries(Machine(HERE.name, page_size=os.sysconf("SC_PAGE_SIZE")))
    with suppress(ValueError, OSError):  # another C library
        release = re.findall(r"\d+", os.confstr("CS_GNU_LIBC_VERSION") or "")[:2]
        machine = replace(machine, glibc=tuple(map(int, release)) or None)
    machine = _with_nvidia(_with_cpu(machine))
    amd = distinct(_amd_gpus())
    return machine if machine.gpus is None else replace(machine, gpus=machine.gpus + amd)


def _with_cpu(machine: Machine) -> Machine:
    """A virtual machine may have more features than any model that archspec finds it to be."""
    import archspec.cpu.detect

    known = x86.JUDGED.union(*(cpu.features for cpu in archspec.cpu.TARGETS.values()))
    features = sorted(known & archspec.cpu.detect.detected_info().features)
    keys = {"cpu": archspec.cpu.host().name, "features": features}
    try:
        cpu = described(keys, "", "")
    except InputError:
        return replace(machine, processor=THIS_MACHINE)
    return replace(machine, processor=cpu.processor, cpu=cpu.cpu, features=cpu.features)


def _with_nvidia(machine: Machine) -> Machine:
    """The CUDA version is that of the libcuda that programs get: a compatibility package counts."""
    import pynvml as nvml

    try:
        nvml.nvmlInit()
        devices = map(nvml.nvmlDeviceGetHandleByIndex, range(nvml.nvmlDeviceGetCount()))
        kinds = map(nvml.nvmlDeviceGetCudaComputeCapability, devices)
        gpus = distinct(f"sm_{major}{minor}" for major, minor in kinds)
        driver = tuple(map(int, re.findall(r"\d+", nvml.nvmlSystemGetDriverVersion())))
        machine = replace(machine, gpus=gpus, driver=driver)
        major, rest = divmod(nvml.nvmlSystemGetCudaDriverVersion_v2(), 1000)
        return replace(machine, cuda=(major, rest // 10))
    except nvml.NVMLError as error:
        # A container may be given libcuda alone, and a login node the libraries alone.
        is_absent = error.value == nvml.NVML_ERROR_DRIVER_NOT_LOADED or (
            error.value == nvml.NVML_ERROR_LIBRARY_NOT_FOUND
            and machine.libraries[LIBCUDA] is None
            and not NVIDIA_MODULE.exists()
        )
        return replace(machine, gpus=(), driver=()) if is_absent else machine
    finally:
        with suppress(nvml.NVMLError):
            nvml.nvmlShutdown()


def _amd_gpus() -> Iterator[str]:
    """Each process chooses its own xnack, so that is known only from HSA_XNACK."""
    xnack = {"0": ":xnack-", "1": ":xnack+"}.get(os.environ.get("HSA_XNACK", ""), "")
    for file in sorted(KFD_NODES.glob("*/properties")):
        with suppress(PermissionError):  # it is another job's
            node = {key: int(n) for key, n in re.findall(r"(?m)^(\w+) (\d+)$", file.read_text())}
            if version := node.get("gfx_target_version"):  # a CPU's is 0
                name = f"gfx{version // 10_000}{version // 100 % 100}{version % 100:x}"
                ecc = "+" if node.get("capability", 0) & _SRAM_ECC else "-"
                yield f"{name}:sramecc{ecc}{xnack}" if _HAS_SRAM_ECC.fullmatch(name) else name


def _with_libraries(machine: Machine) -> Machine:
    """As the loader finds them, with the modules that are loaded now."""
    read = Reader()
    loader = Loader(read)
    path = re.split("[:;]", os.environ.get("LD_LIBRARY_PATH", ""))
    folders = [os.path.abspath(folder) for folder in path if folder]

    def found(name: str) -> Binary | None:
        on_path = (binary for folder in folders for binary in read(f"{folder}/{name}"))
        copies = (*on_path, *loader.installed(name))
        return next((binary for binary in copies if binary.machine == THIS_MACHINE), None)

    libraries = {}
    for name in (*RUNTIMES, LIBCUDA, NVML):
        library = found(name)
        libraries[name] = newest_of_each(library.versions_defined) if library else None
    names = [name for name in loader.installed_names() if name.startswith("libmpi")]
    names += [name for folder in folders for name in glob.glob("libmpi*", root_dir=folder)]
    families = {mpi.family_of_library(name) for name in names if found(name)}
    return replace(
        machine, libraries=libraries, mpi=tuple(x for x in sorted(mpi.NAMES) if x in families)
    )
