"""One cell of the matrix, and what building it gives."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

AXES = ("package", "cuda", "compiler", "mpi")
JOB_KEYS = ("platform", "config")  # a recipe's own key of such a name comes first

Status = Literal[
    "listed",  # rendered, not solved
    "resolved",  # every environment has a solution and no rule objects
    "unsolvable",
    "passed",
    "failed",
    "blocked",  # a variant that it needs did not pass
    "incomplete",  # a step could not be done; see the report's `unchecked`
]


@dataclass(frozen=True)
class Artifact:
    """A built package, identified by its bytes."""

    package: str
    version: str
    build: str  # conda's build string, or Spack's hash
    path: str  # absolute while a run is open; relative to the run folder when saved
    sha256: str
    subdir: str = ""  # conda's: a platform, or noarch


@dataclass(frozen=True)
class Variant:
    """One build of one recipe. An axis that the recipe doesn't use is `none`."""

    id: str  # unique in its matrix, the same on every machine, and safe as a file name
    package: str
    version: str
    cuda: str
    compiler: str
    mpi: str
    keys: Mapping[str, str] = field(default_factory=dict)  # the recipe's own variant keys
    recipe: str = ""  # the meta.yaml, recipe.yaml or package.py
    gpu_archs: tuple[str, ...] = ()  # promised, such as sm_80 (machine code) or compute_90 (PTX)
    needs: tuple[str, ...] = ()  # ids of the variants that must be built first
    status: Status = "listed"
    cached: bool = False
    seconds: float = 0.0
    log: str = ""  # a path, stored like an artifact's
    artifacts: tuple[Artifact, ...] = ()
    platform: str = ""  # conda's, such as linux-aarch64; empty for Spack and in early runs
    config: str = ""  # the name of a feedstock's .ci_support file

    def value(self, key: str) -> str | None:
        """What `--select KEY=...` compares with."""
        if key in AXES:
            return str(getattr(self, key))
        return self.keys.get(key, (getattr(self, key) or None) if key in JOB_KEYS else None)

    @property
    def labels(self) -> tuple[str, ...]:
        """What a waiver may call it."""
        own = {name: getattr(self, name) for name in (*AXES, "id")}
        job = {name: value for name in JOB_KEYS if (value := self.value(name))}
        return self.id, *labels_of({**self.keys, **own, **job})


def labels_of(keys: Mapping[str, str]) -> list[str]:
    """Each key and its value as one word: `python=3.12` for `3.12.* *_cpython`."""
    plain = {key: re.sub(r"\.\*( \*_cpython)?$", "", value) for key, value in keys.items()}
    return [re.sub(r"[\s,]+", "_", f"{key}={value}") for key, value in plain.items()]


def distinct_artifacts(variants: Iterable[Variant]) -> list[Artifact]:
    """The variants' files in order. Of an output that several share, the first build counts."""
    by_name: dict[tuple[str, str], Artifact] = {}
    for artifact in (artifact for variant in variants for artifact in variant.artifacts):
        by_name.setdefault((artifact.subdir, artifact.path.rpartition("/")[2]), artifact)
    return list(by_name.values())


def with_needs(variants: Sequence[Variant], ids: Collection[str]) -> list[Variant]:
    """These variants and all that they need."""
    wanted = set(ids)
    for variant in reversed(variants):
        if variant.id in wanted:
            wanted.update(variant.needs)
    return [variant for variant in variants if variant.id in wanted]
