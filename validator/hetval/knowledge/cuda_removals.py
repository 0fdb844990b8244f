"""What each CUDA release took out of the runtime API, and what replaces it.

The tests compare this table with the headers and libcudart of 12.9 and 13.0. Of what went in 12.0,
they show only that 12.9 lacks it.
"""

from hetval import patterns
from hetval.records import record


@record
class Removal:
    """Something that CUDA `version` and later lack."""

    version: str
    replacement: str  # an instruction


def _use(version: str, replacements: dict[str, str], form: str = "use {}") -> dict[str, Removal]:
    return {name: Removal(version, form.format(new)) for name, new in replacements.items()}


_TEXTURES = (
    "cudaBindTexture",
    "cudaBindTexture2D",
    "cudaBindTextureToArray",
    "cudaBindTextureToMipmappedArray",
    "cudaUnbindTexture",
    "cudaGetTextureReference",
    "cudaGetTextureAlignmentOffset",
)
_SURFACES = ("cudaBindSurfaceToArray", "cudaGetSurfaceReference")

FUNCTIONS = {
    **_use("12.0", dict.fromkeys(_TEXTURES, "texture objects (cudaCreateTextureObject)")),
    **_use("12.0", dict.fromkeys(_SURFACES, "surface objects (cudaCreateSurfaceObject)")),
    **_use(
        "13.0",
        {
            "cudaThreadExit": "cudaDeviceReset",
            "cudaThreadSynchronize": "cudaDeviceSynchronize",
            "cudaThreadGetLimit": "cudaDeviceGetLimit",
            "cudaThreadSetLimit": "cudaDeviceSetLimit",
            "cudaThreadGetCacheConfig": "cudaDeviceGetCacheConfig",
            "cudaThreadSetCacheConfig": "cudaDeviceSetCacheConfig",
            "cudaLaunchCooperativeKernelMultiDevice": "cudaLaunchCooperativeKernel on each device",
            "cudaSetDoubleForDevice": "the double as it is",
            "cudaSetDoubleForHost": "the double as it is",
        },
    ),
}

# Members of cudaDeviceProp.
FIELDS = {
    **_use(
        "13.0",
        {
            "clockRate": "cudaDevAttrClockRate",
            "memoryClockRate": "cudaDevAttrMemoryClockRate",
            "computeMode": "cudaDevAttrComputeMode",
            "kernelExecTimeoutEnabled": "cudaDevAttrKernelExecTimeout",
            "singleToDoublePrecisionPerfRatio": "cudaDevAttrSingleToDoublePrecisionPerfRatio",
        },
        "use cudaDeviceGetAttribute with {}",
    ),
    **_use(
        "13.0",
        {
            "deviceOverlap": "asyncEngineCount",
            "maxTexture1DLinear": "cudaDeviceGetTexture1DLinearMaxWidth",
            "cooperativeMultiDeviceLaunch": "cooperativeLaunch, one device at a time",
        },
    ),
}

# These took a device number until 13.0, and a cudaMemLocation since.
TAKE_A_LOCATION = ("cudaMemAdvise", "cudaMemPrefetchAsync")

# Exports whose `_v2` or `_v3` form took over the plain name in 13.0, with its prototype.
RENUMBERED = patterns.lazy(
    r"(cuda(?:EventElapsedTime|GetDeviceProperties|Graph(?:Add|Remove)Dependencies|GraphAddNode"
    r"|GraphGetEdges|GraphNodeGetDependen(?:cies|tNodes)|MemAdvise|MemPrefetchAsync"
    r"|(?:Signal|Wait)ExternalSemaphoresAsync|StreamGetCaptureInfo"
    r"|StreamUpdateCaptureDependencies))_v[23](?:_ptsz)?"
)


def removed_function(name: str) -> Removal | None:
    """The removal of a function or export of the CUDA runtime, if there was one."""
    if match := RENUMBERED.fullmatch(name):
        return Removal(
            "13.0", f"recompile with the linked cudart's own headers, calling {match[1]}"
        )
    return FUNCTIONS.get(name)
