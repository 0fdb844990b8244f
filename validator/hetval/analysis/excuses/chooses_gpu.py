"""A library keeps kernels for some GPUs alone, and may choose among them as it runs."""

import re
from collections.abc import Sequence

from hetval.binary import calls
from hetval.knowledge import gpus
from hetval.model.binary import Binary
from hetval.model.gpu import Arch, Fatbin
from hetval.model.rule import Excuse

CHOOSES_GPU = Excuse(
    "chooses-gpu",
    "Some of a binary's GPU source files have no code for a promised GPU, and others do. If it "
    "asks which GPU it runs on, or those files were compiled for one GPU or family alone, it may "
    "never launch their kernels there. It remains a warning, as does a package's file for one GPU "
    "beside another for the machine's. NVIDIA's own libraries, known by their SONAME, do choose.",
)

# The runtime's and the driver's questions, and the wrappers that frameworks have for them.
_ASKS = r"cudaGetDeviceProperties|cu(?:da)?(?:Device|Func)GetAttribute|cuDeviceComputeCapability"
_HIP_ASKS = r"hipGetDeviceProperties|hip(?:Device|Func)GetAttribute"
_WRAPPERS = (
    r"(?i:device_?prop|compute_?capabilit|(?:sm|cuda|gpu)_?(?:version|arch)|getdevice_?arch)"
)


def reason_to_choose(binary: Binary, units: Sequence[Fatbin], lacking: Sequence[Arch]) -> str:
    """Why it may avoid the files that don't serve these GPUs; empty if nothing says so."""
    codes = ([image.arch for image in unit.images] for unit in units)
    short = (own for own in codes if not all(gpus.serves(own, arch) for arch in lacking))
    if all(re.fullmatch(r"\w+_\d+[af]", code.name) for own in short for code in own):
        return "those files are compiled for one GPU or family alone"
    for symbol in binary.imports:
        if re.search(f"{_ASKS}|{_HIP_ASKS}|{_WRAPPERS}", symbol.name):
            return f"it calls {symbol.name}"
    return _asks_inside(binary)


def _asks_inside(binary: Binary) -> str:
    """A static cudart brings every function along, so only a call shows that one is used."""
    own = calls.functions(binary) if calls.can_read(binary) else []
    if questions := [function for function in own if re.match(_ASKS, function.name)]:
        used = (item.name for item in questions if calls.call_sites(binary, item.address))
        return next((f"it calls {name}" for name in used), "")
    text = binary.section(".rodata")
    names = list(re.finditer(rb"(?:%b)\w*" % _ASKS.encode(), text.data)) if text else []
    if text and names and calls.can_read(binary):
        # In a stripped one, each function of the runtime still tells profilers its own name.
        places = [text.address + name.start() for name in names if name[0].startswith(b"cuda")]
        if starts := calls.functions_naming(binary, places):
            return "it asks the runtime about the GPU" if calls.call_sites(binary, *starts) else ""
    return f"it holds the name {names[0][0].decode()}, and may call it" if names else ""
