"""Each key of a description, from text to the fields of a `Machine`. Bad text is a `ValueError`."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from hetval.errors import suggestion
from hetval.groups import distinct
from hetval.knowledge import amd, hardware, mpi, platforms, x86
from hetval.knowledge.symbol_versions import LIBSTDCXX, libstdcxx_of_gcc
from hetval.model.machine import Release

Fields = dict[str, Any]

_NONE = ("none", "no", "false")
_PROCESSORS = {name: words for name, words in platforms.NAMES.items() if name != "arm64"}


def _gpu(texts: Sequence[str]) -> Fields:
    if all(text.lower() in _NONE for text in texts):
        return {"gpus": ()}
    names = (re.sub(r"(?i)^gpu:|:\d+$", "", text) for text in texts)  # Slurm's gpu:a100:4
    gpus = [hardware.nvidia_gpu(name) or amd.gpu_named(name) for name in names]
    for text, gpu in zip(texts, gpus, strict=True):
        if not gpu or gpu.portable or gpu.family:
            raise ValueError(
                f"{text!r:.60} is no GPU that hetval knows: write its architecture, such as sm_90 "
                "or gfx90a:xnack-, a name such as h100 or mi300x, or none"
            )
    return {"gpus": distinct(map(str, gpus))}


def _cpu(text: str) -> Fields:
    import archspec.cpu  # late: it takes 50 ms

    names = {hardware.plain(name): name for name in archspec.cpu.TARGETS} | hardware.CPU_NAMES
    name = names.get(hardware.plain(text)) or hardware.server_cpu(text)
    if not (cpu := archspec.cpu.TARGETS.get(name)):
        hint = suggestion(text, archspec.cpu.TARGETS)
        if not hint.endswith("?"):  # archspec has some 70 names
            hint = "write a level such as x86-64-v3 or a name such as zen2, or use `--on here`"
        raise ValueError(f"{text!r:.60} is no processor that hetval knows; {hint}")
    features = frozenset(name for one in (cpu, *cpu.ancestors) for name in one.features)
    return {"cpu": cpu.name, "features": features, **_processor(cpu.family.name)}


def _processor(text: str) -> Fields:
    for name, words in _PROCESSORS.items():
        if re.fullmatch(words, text, re.I):
            return {"processor": name}
    raise ValueError(f"{text!r:.60} is no family of processors; {suggestion(text, _PROCESSORS)}")


def _features(texts: Sequence[str]) -> Fields:
    names = [name for word in " ".join(texts).lower().split() for name in x86.features_named(word)]
    if odd := [name for name in names if not re.fullmatch(r"\w+", name, re.ASCII)]:
        raise ValueError(f"{odd[0]!r:.60} is no feature: write them as lscpu does, such as avx2")
    return {"features": frozenset(names)}


def _page_size(text: str) -> Fields:
    match = re.fullmatch(r"(\d{1,7}) ?(ki?b?|b|bytes)?", text.lower())
    size = int(match[1]) * (1024 if "k" in text.lower() else 1) if match else 0
    if size not in (4096 << shift for shift in range(7)):
        raise ValueError(f"{text!r:.60} is no page size: write 4k, 16k or 64k, or that in bytes")
    return {"page_size": size}


def _release(text: str, pattern: str, what: str, example: str) -> Release:
    if not (match := re.fullmatch(pattern, text, re.I | re.ASCII)):
        raise ValueError(f"{text!r:.60} is no {what}: write it as {example}")
    return tuple(map(int, match[1].split(".")))


def _glibc(text: str) -> Fields:
    pattern = r"(?:glibc[ _-]?)?(2\.\d{1,3})(?:\.\d+)?(?:-[\w.+~]+)?"
    return {"glibc": _release(text, pattern, "release of glibc", "2.28")}


def _driver(text: str) -> Fields:
    if text.lower() in _NONE:
        return {"driver": ()}
    example = "535.104.05, 535 or none. The CUDA version that nvidia-smi shows goes under `cuda`"
    return {
        "driver": _release(
            text, r"r?([1-9]\d{2,3}(?:\.\d{1,4}){0,2})", "driver of NVIDIA's", example
        )
    }


def _cuda(text: str) -> Fields:
    return {"cuda": _release(text, r"([1-9]\d?\.\d{1,2})(?:\.\d+)?", "CUDA version", "12.2")}


def _libstdcxx(text: str) -> Fields:
    pattern = r"(?:glibcxx_(?=3)|gcc[ -]?)?(3\.4\.\d{1,3}|(?:[4-9]|[1-9]\d)(?:\.\d{1,2}){0,2})"
    release = _release(text, pattern, "libstdc++", "GLIBCXX_3.4.25, or as a GCC release such as 8")
    versions = (f"GLIBCXX_3.4.{release[2]}",) if release[0] == 3 else libstdcxx_of_gcc(release)
    return {"libraries": {LIBSTDCXX: versions}}


def _mpi(texts: Sequence[str]) -> Fields:
    names = (re.sub(r"[\s_-]*mpi", "mpi", text.lower()) for text in texts)
    named = [{"intelmpi": "impi", "craympich": "mpich"}.get(name, name) for name in names]
    families = {mpi.family_of_package(name) for name in named if name not in _NONE}
    if None in families:
        raise ValueError(f"{', '.join(texts)!r:.60} is no MPI: write openmpi, mpich or none")
    return {"mpi": tuple(sorted(filter(None, families)))}


def libraries(given: Mapping[str, Sequence[str]]) -> Fields:
    """Each SONAME has its newest symbol versions, or true or false."""
    found: dict[str, tuple[str, ...] | None] = {}
    for name, texts in given.items():
        versions = tuple(word for text in texts for word in re.findall(r"[^\s,]+", text.upper()))
        if not re.fullmatch(r"[\w.+-]+\.so[\d.]*", name):
            raise ValueError(f"{name!r:.60} is no library's SONAME, such as libmpi.so.40")
        if len(versions) == 1 and versions[0].lower() in (*_NONE, "true", "yes"):
            found[name] = None if versions[0].lower() in _NONE else ()
        elif all(re.fullmatch(r"\w+_\d{1,6}(\.\d{1,6})*", word) for word in versions):
            found[name] = versions
        else:
            raise ValueError(f"{name} takes true, false or versions such as GLIBCXX_3.4.25")
    return {"libraries": found}


ONE: Mapping[str, Callable[[str], Fields]] = {
    "name": lambda text: {"name": text},
    "host": lambda text: {},
    "cpu": _cpu,
    "processor": _processor,
    "page-size": _page_size,
    "glibc": _glibc,
    "driver": _driver,
    "cuda": _cuda,
    "libstdcxx": _libstdcxx,
}
SEVERAL: Mapping[str, Callable[[Sequence[str]], Fields]] = {
    "gpu": _gpu,
    "features": _features,
    "mpi": _mpi,
}
