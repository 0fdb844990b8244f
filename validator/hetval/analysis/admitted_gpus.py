"""The GPUs that a conda package lets itself be installed for.

The virtual package `__cuda_arch` is the lowest compute capability among a machine's GPUs. Version
X of the metapackage `cuda-arch` requires `__cuda_arch >=X`.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from hetval.analysis.loading.specs import admits, dotted, lower_bound, spec_name
from hetval.knowledge import gpus, nvidia
from hetval.model.gpu import Arch

FUTURE = nvidia.arch(nvidia.NVIDIA.future)
_VIRTUAL, _META = "__cuda_arch", "cuda-arch"


class Admitted(NamedTuple):
    """What a package's specs say of `__cuda_arch`. Without any, it admits every GPU."""

    specs: tuple[str, ...]

    @classmethod
    def by(cls, depends: Sequence[str], constrains: Sequence[str] = ()) -> "Admitted":
        """A constraint on the metapackage binds nobody who doesn't install it."""
        floors = [lower_bound(spec) for spec in depends if spec_name(spec) == _META]
        direct = [spec for spec in (*depends, *constrains) if spec_name(spec) == _VIRTUAL]
        return cls((*direct, *(f"{_VIRTUAL} >={dotted(floor)}" for floor in floors if floor)))

    def has(self, gpu: Arch) -> bool:
        """Whether the solver would install it on a machine with this GPU."""
        if gpu.vendor != FUTURE.vendor:
            return True
        return all(admits(spec, divmod(gpu.number, 10)) for spec in self.specs)

    def demanded(self, codes: Iterable[Arch]) -> list[Arch]:
        """The usual GPUs among them. With no lower bound, they start where the code does."""
        floor = max(map(lower_bound, self.specs), default=())
        oldest = 0 if floor else min((code.number for code in codes), default=0)
        named = [nvidia.arch(number) for number in nvidia.TEGRA if divmod(number, 10) == floor]
        usual = sorted([*gpus.known_gpus(), *named])
        return [gpu for gpu in usual if gpu.number >= oldest and self.has(gpu)]

    def narrowed(self, promises: Iterable[Arch]) -> Iterator[Arch]:
        """Promises, without the GPUs that are shut out."""
        for promise in promises:
            meant = gpus.promised_by(promise)
            kept = [gpu for gpu in meant if self.has(gpu)]
            yield from [promise] if kept == meant else (gpu for gpu in kept if gpu != FUTURE)

    def __str__(self) -> str:
        return " and ".join(f"`{spec}`" for spec in self.specs)
