"""GPU architectures, and the code for them that a compiler embeds in a binary."""

from collections.abc import Callable, Collection
from typing import NamedTuple


class Arch(NamedTuple):
    """What code was compiled for. A GPU is the `Arch` of its own plain machine code.

    They sort by vendor, then machine code first, then oldest first. Files and reports hold `name`.
    """

    vendor: str
    portable: bool  # the driver compiles it for the GPU that it finds, as it does PTX
    number: int
    name: str  # such as sm_90a, compute_90 or gfx90a:xnack-
    family: bool = False  # it is meant for a whole family of GPUs

    def __str__(self) -> str:
        return self.name


class Vendor(NamedTuple):
    """One maker's table."""

    name: str
    language: str  # what its source files are called after
    arch: Callable[[str], Arch | None]  # from its name, if that is this vendor's
    gpu: Callable[[int], Arch]  # from its number
    runs_on: Callable[[Arch, Arch], bool]  # code, and a GPU
    known: tuple[int, ...]  # the GPUs that are asked about though no code names them
    future: int  # of a later generation than any code was compiled for
    # A GPU in each of the settings that some of this code depends on.
    modes: Callable[[Arch, Collection[Arch]], list[Arch]] = lambda gpu, codes: [gpu]


class GpuImage(NamedTuple):
    """One source file's kernels, compiled for one architecture."""

    arch: Arch
    cuda: tuple[int, int] = (0, 0)  # the oldest CUDA release whose driver can load it, if known


class Fatbin(NamedTuple):
    """The images of one source file, of which the driver picks one."""

    images: tuple[GpuImage, ...]
