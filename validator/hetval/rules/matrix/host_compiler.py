"""nvcc's refusal of a host compiler, told before the build."""

from collections.abc import Iterator

from hetval.knowledge.toolkits import TOOLKITS, Toolkit, toolkit
from hetval.model.packager import Packager
from hetval.model.report import Finding, Place, Unchecked
from hetval.model.rule import Rule

HOST_COMPILER = Rule(
    "host-compiler",
    "matrix",
    "nvcc refuses this host compiler or version",
    "Each CUDA toolkit lists the host compilers that it accepts in crt/host_config.h, and stops "
    "the build with any other. A recipe that gives nvcc another host compiler is judged by that "
    "one. With -allow-unsupported-compiler it is a warning. A CUDA version whose limits hetval "
    "doesn't hold is reported as unchecked.",
    "Pair each CUDA version with a compiler that it accepts. Intel's icx can compile the C and "
    "C++ while nvcc is given g++.",
)


def check_host_compiler(
    subject: str,
    cuda: str,
    family: str,
    version: str,
    packager: Packager,
    place: Place,
    *,
    forced: bool,
) -> Iterator[Finding | Unchecked]:
    """Judge nvcc's host compiler: `gcc`, `clang`, `intel` (icx) or `icc`, and its version."""
    limits = toolkit(cuda)
    newest = limits and {"gcc": limits.newest_gcc, "clang": limits.newest_clang}.get(family)
    major = version.partition(".")[0]
    if limits is None:
        why = f"the limits of CUDA {cuda} are unknown; known: {', '.join(TOOLKITS)}"
        yield Unchecked(subject, "host compiler", why)
        return
    if _refused_outright(limits, family):
        message = f"CUDA {cuda} refuses {'icpx' if family == 'intel' else 'icpc'} as nvcc's host"
        fix = packager.say("other-host", newest=limits.newest_gcc)
    elif not (newest and major.isdigit()):
        if family != "icc":
            why = f"CUDA {cuda} states no limit that applies to {family} {version}".rstrip()
            yield Unchecked(subject, "host compiler", why)
        return
    elif int(major) > newest:
        message = f"CUDA {cuda} accepts {family} up to {newest} as nvcc's host, not {major}"
        fix = packager.say("older-host", newest=newest, cuda=cuda, family=family)
    else:
        return
    yield HOST_COMPILER.finding(
        subject,
        message,
        fix=fix,
        evidence=[f"crt/host_config.h of CUDA {cuda}"],
        severity="warning" if forced else "error",
        place=place,
    )


def _refused_outright(limits: Toolkit, family: str) -> bool:
    return {"intel": limits.refuses_icx, "icc": not limits.takes_icc}.get(family, False)
