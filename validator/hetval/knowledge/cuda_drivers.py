"""What NVIDIA's drivers offer, and what needs which.

From NVIDIA's "CUDA Compatibility". A runtime works with any driver of its major release, from
CUDA 11 on. PTX and the driver's own functions have no such allowance.
"""

import functools
import re
from pathlib import Path

from hetval.knowledge.nvidia import DRIVERS
from hetval.knowledge.system import cuda_major
from hetval.model.machine import Machine, Release

LIBCUDA, NVML = "libcuda.so.1", "libnvidia-ml.so.1"

# A static cudart states no version, and may be stripped. It holds the names of its functions for
# profilers, though: the first of these is in every release, the others from that major on.
IN_CUDART = b"\0__cudaInitModule\0"
CUDART_SINCE = {
    (13, 0): b"cudaDeviceGetHostAtomicCapabilities\0",
    (12, 0): b"cudaGraphExecGetFlags\0",
    (11, 0): b"cudaCtxResetPersistingL2Cache\0",
}


def cuda_of_driver(driver: Release) -> Release:
    """The newest CUDA release that a driver is known to have come with."""
    return max((cuda for cuda, branch in DRIVERS.items() if branch <= driver[0]), default=(8, 0))


def offered_by(machine: Machine) -> Release | None:
    """The CUDA release of a machine's libcuda, if it has one and that is known."""
    return machine.cuda or (cuda_of_driver(machine.driver) if machine.driver else None)


def is_beyond_table(machine: Machine) -> bool:
    """Whether its driver may offer more than `offered_by` knows of."""
    return not machine.cuda and (machine.driver or (0,))[0] > max(DRIVERS.values())


def needed_by_library(name: str) -> Release | None:
    """The oldest driver for a library of the toolkit. Its compilers work without any."""
    if old := re.search(r"libcudart(?:-[0-9a-f]{8})?\.so\.(9|10)\.(\d)", name):
        return int(old[1]), int(old[2])
    major = None if re.search("libnv(rtc|JitLink)", name) else cuda_major(name)
    return (int(major), 0) if major and int(major) >= 11 else None


def needed_by_function(name: str) -> Release | None:
    """The release that added one of libcuda's functions, if that was 11.0 or later."""
    return _functions().get(name.removesuffix("_ptsz").removesuffix("_ptds"))


def release_of_libcuda(file: str) -> Release | None:
    """That of a file such as libcuda.so.580.65.06."""
    match = re.fullmatch(r"libcuda\.so\.(\d{3,4})\.[\d.]+", file)
    return cuda_of_driver((int(match[1]),)) if match else None


@functools.cache
def _functions() -> dict[str, Release]:
    text = Path(__file__).with_name("libcuda.txt").read_text(encoding="ascii")
    releases = re.findall(r"(?m)^(\d+)\.(\d+) ((?:\s*cu\w+)+)", text)
    return {name: (int(a), int(b)) for a, b, names in releases for name in names.split()}
