"""Run another processor's Linux programs under qemu-user, as conda-forge's jobs do."""

import functools
import os
import shlex
import shutil
import subprocess
from pathlib import Path

from hetval.ecosystems.conda.solver import PLATFORM, tool_environment

_ELF_MACHINES = {"linux-64": 62, "linux-aarch64": 183, "linux-ppc64le": 21}
_BINFMT = "/proc/sys/fs/binfmt_misc"
# From Linux 6.7 a user namespace has a table of its own, so this needs no root and leaves nothing.
_PRIVATE = ("unshare", "--user", "--map-root-user", "--mount", "sh", "-ec")
_MOUNT = f"mount -t binfmt_misc none {_BINFMT}"


def obstacle(platform: str) -> str:
    """Why that platform's programs can't be run here; empty if they can."""
    if platform == PLATFORM or _is_registered(platform):
        return ""
    if platform not in _ELF_MACHINES:
        return f"{platform} programs can't be run on this machine"
    if not _qemu(platform):
        return f"they need qemu-{_processor(platform)} on PATH, from qemu-user"
    return "" if _has_own_table() else "qemu-user must be registered with binfmt_misc"


def launcher(platform: str, work: Path) -> list[str]:
    """The words to put before a command, so that it can start that platform's programs."""
    if platform == PLATFORM:
        return []
    prefix = tool_environment(f"sysroot-{platform}", [f"sysroot_{platform}"])
    sysroot = next(prefix.glob("*-conda-linux-gnu/sysroot"))
    qemu = _qemu(platform)
    if not (qemu and _has_own_table()):
        return ["env", f"QEMU_LD_PREFIX={sysroot}"]
    # The sysroot goes into a script, because rattler-build passes on no variable.
    script = work / "emulate"
    start = shlex.join([qemu, "-L", str(sysroot)])
    script.write_text(
        f'#!/bin/sh\nfile=$1 name=$2\nshift 2\nexec {start} -0 "$name" "$file" "$@"\n'
    )
    script.chmod(0o755)
    # At byte 16 an ELF file has its type, a program or a library, and then its machine.
    entry = rf"|hetval|M|16|\x02\x00\x{_ELF_MACHINES[platform]:02x}\x00|\xfe\xff\xff\xff|{script}|P"
    user = f"unshare --map-user={os.getuid()} --map-group={os.getgid()}"
    return [*_PRIVATE, f'{_MOUNT}; printf %s "$0" >{_BINFMT}/register; exec {user} "$@"', entry]


def _processor(platform: str) -> str:
    return "x86_64" if platform == "linux-64" else platform.removeprefix("linux-")


def _qemu(platform: str) -> str | None:
    name = f"qemu-{_processor(platform)}"
    return shutil.which(name) or shutil.which(f"{name}-static")


def _is_registered(platform: str) -> bool:
    return os.path.exists(f"{_BINFMT}/qemu-{_processor(platform)}")


@functools.cache
def _has_own_table() -> bool:
    if not shutil.which("unshare"):
        return False
    return subprocess.run([*_PRIVATE, _MOUNT], capture_output=True).returncode == 0
