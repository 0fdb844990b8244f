"""Wheels of compiled libraries and extensions, and environments in which they can be imported."""

import base64
import hashlib
import os
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from tests.support.toolchains import toolchain

PYTHON = f"cp3{sys.version_info.minor}"
MACHINE = os.uname().machine
GLIBC = os.confstr("CS_GNU_LIBC_VERSION").split()[1].replace(".", "_")
TAG = f"{PYTHON}-{PYTHON}-manylinux_{GLIBC}_{MACHINE}"
SITE = f"lib/python3.{sys.version_info.minor}/site-packages"
# A module that needs no header: its definition is laid out by hand.
_MODULE = """
void *PyModuleDef_Init(void *), *module[13] = {(void *)1, 0, 0, 0, 0, "NAME"};
void *PyInit_NAME(void) { return PyModuleDef_Init(module); }
"""


class Wheels:
    """`lib` and `ext` give a file's bytes, and leave it for later ones to link."""

    def __init__(self, folder):
        self.folder, self.dist = folder / "objects", folder / "dist"
        self.folder.mkdir()
        self.dist.mkdir()

    def lib(self, name, source, *needs, rpath="", flags=(), language="c"):
        (self.folder / "source").write_text(source)
        words = ["gcc", "-shared", "-fPIC", "-w", "-fno-builtin", "-x", language, "source", "-x"]
        words += ["none", "-o", name, f"-Wl,-soname,{name},--no-as-needed", *needs, *flags]
        toolchain("gnu").run(words + [f"-Wl,-rpath,{rpath}"] * bool(rpath), cwd=self.folder)
        return (self.folder / name).read_bytes()

    def ext(self, module, calls="", *needs, **options):
        """`calls` are the names of functions that it imports."""
        uses = "".join(f"void {name}(void), *use_{name} = {name};" for name in calls.split())
        return self.lib(f"{module}.so", uses + _MODULE.replace("NAME", module), *needs, **options)

    def wheel(self, name, files, requires=(), *, version="1.0", tag=TAG, folder=None, fields=()):
        stem = f"{name.replace('-', '_')}-{version}"
        extras = {line.split("extra == ")[1].strip("'") for line in requires if "extra ==" in line}
        lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *fields]
        lines += [f"Provides-Extra: {extra}" for extra in sorted(extras)]
        lines += [f"Requires-Dist: {line}" for line in requires]
        files = files | {
            f"{stem}.dist-info/METADATA": "\n".join(lines) + "\n",
            f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n",
        }
        files = {n: data.encode() if isinstance(data, str) else data for n, data in files.items()}
        rows = [f"{path},sha256={_digest(data)},{len(data)}\n" for path, data in files.items()]
        files[f"{stem}.dist-info/RECORD"] = "".join([*rows, f"{stem}.dist-info/RECORD,,\n"])
        (folder or self.dist).mkdir(exist_ok=True)
        return write_zip((folder or self.dist) / f"{stem}-{tag}.whl", files)

    def venv(self, *wheels):
        root = self.folder.with_name(f"venv{len(os.listdir(self.folder.parent))}")
        venv.create(root, symlinks=True)
        install(root / SITE, *wheels)
        return root


def install(site, *wheels):
    """As pip does, a later wheel overwrites an earlier one's files."""
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(site)
        name = "-".join(wheel.name.split("-")[:2])
        (site / f"{name}.dist-info/INSTALLER").write_text("pip\n")


def imports(root, module):
    """Whether the environment's Python really can."""
    command = [root / "bin/python", "-I", "-B", "-c", f"import {module}"]
    return subprocess.run(command, capture_output=True).returncode == 0


def write_zip(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path


def kinds(outcome):
    return sorted((item["severity"], item["rule"]) for item in outcome.findings())


def _digest(data):
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")


@pytest.fixture
def wheels(tmp_path, monkeypatch):
    """No index is configured, and none but a test's own is asked."""
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    monkeypatch.chdir(tmp_path)
    return Wheels(Path(tmp_path))
