"""A machine as plain data, under the keys of a description."""

from typing import Any

from hetval.model.machine import Machine, Release

FORMAT_KEY, FORMAT = "machine_format", 1


def to_data(machine: Machine) -> dict[str, Any]:
    """Without the keys that were left out."""
    libraries = sorted(machine.libraries.items())
    data = {
        "name": machine.name,
        "processor": machine.processor,
        "cpu": machine.cpu,
        "features": None if machine.features is None else " ".join(sorted(machine.features)),
        "page-size": machine.page_size,
        "glibc": machine.glibc and _dotted(machine.glibc),
        "gpu": None if machine.gpus is None else list(machine.gpus),
        "driver": None if machine.driver is None else driver_name(machine.driver),
        "cuda": machine.cuda and _dotted(machine.cuda),
        "mpi": None if machine.mpi is None else list(machine.mpi),
        "libraries": {name: list(has) if has else has is not None for name, has in libraries},
    }
    return {key: value for key, value in data.items() if value not in (None, "", {})}


def driver_name(driver: Release) -> str:
    """As NVIDIA spells it: 535.104.05."""
    return ".".join(f"{number:02}" for number in driver) or "none"


def _dotted(release: Release) -> str:
    return ".".join(map(str, release))
