"""A machine that binaries are held against."""

from collections.abc import Mapping
from dataclasses import field

from hetval.records import record

Release = tuple[int, ...]


@record
class Machine:
    """What is known of one. A field that is `None` was left out, and is not judged."""

    name: str
    processor: str | None = None  # as a binary's `machine`: x86_64, aarch64, ppc64le...
    cpu: str | None = None  # archspec's name of its microarchitecture: zen2, x86_64_v3
    features: frozenset[str] | None = None  # archspec's names, which are Linux's: avx2, sse4_2
    page_size: int | None = None
    glibc: Release | None = None
    gpus: tuple[str, ...] | None = None  # each kind once: sm_90, gfx90a:sramecc+:xnack-
    driver: Release | None = None  # NVIDIA's; `()` if it has none
    cuda: Release | None = None  # what its libcuda offers, which a compatibility package raises
    mpi: tuple[str, ...] | None = None  # the families that its loader finds: openmpi, mpich
    # By SONAME: the newest symbol version of each family, or `None` if it lacks the library.
    libraries: Mapping[str, tuple[str, ...] | None] = field(default_factory=dict)


HERE = Machine("here")  # stands for this machine until `facts.machine` has looked
