"""A machine from what the user typed."""

import archspec.cpu

from hetval.model.machine import Machine


def machine_from(text: str) -> Machine:
    """From KEY=VALUE pairs."""
    pairs = dict(pair.split("=", 1) for pair in text.split(","))
    cpu = archspec.cpu.TARGETS[pairs["cpu"].replace("-", "_")] if "cpu" in pairs else None
    return Machine(
        text,
        processor=cpu and cpu.family.name,
        cpu=cpu and cpu.name,
        features=cpu and frozenset(cpu.features),
        gpus=(pairs["gpu"],) if "gpu" in pairs else None,
    )
