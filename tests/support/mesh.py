import functools

import pytest

from hetval.ecosystems.conda.artifacts import artifact_for
from hetval.model.variant import Variant
from tests.support.packages import files_in, make_package
from tests.support.toolchains import toolchain

# Each edition of a small library: its header, and its source.
EDITIONS = {
    "first": (
        "struct mesh { int cells; }; int mesh_cells(const struct mesh *);",
        "int mesh_cells(const struct mesh *m) { return m->cells; }",
    ),
    "grown": (
        "struct mesh { int cells; }; int mesh_cells(const struct mesh *); int mesh_rank(void);",
        "int mesh_cells(const struct mesh *m) { return m->cells; } int mesh_rank() { return 3; }",
    ),
    # From the one to the other is harmless only by the guess that `reserved` means what it says.
    "roomy": (
        "struct mesh { int cells, reserved[2]; }; int mesh_cells(const struct mesh *);",
        "int mesh_cells(const struct mesh *m) { return m->cells; }",
    ),
    "fuller": (
        "struct mesh { int cells, h, reserved[1]; }; int mesh_cells(const struct mesh *);",
        "int mesh_cells(const struct mesh *m) { return m->cells; }",
    ),
    "broken": (
        "struct mesh { double h; int cells; }; int mesh_cells(const struct mesh *);",
        "int mesh_cells(const struct mesh *m) { return m->cells; }",
    ),
}


@pytest.fixture(scope="session")
def mesh_files(tmp_path_factory):
    """The installed files of an edition. The library is stripped, so types come from the header."""
    gnu = toolchain("gnu")

    @functools.cache
    def build(edition, soname="libmesh.so.1"):
        folder = tmp_path_factory.mktemp(edition)
        header, source = EDITIONS[edition]
        for part in ("lib", "include"):
            (folder / "p" / part).mkdir(parents=True)
        (folder / "p/include/mesh.h").write_text(header)
        (folder / "mesh.c").write_text(f'#include "p/include/mesh.h"\n{source}')
        gnu.run(f"gcc -shared -fPIC -s mesh.c -Wl,-soname,{soname} -o p/lib/{soname}", folder)
        (folder / "p/lib/libmesh.so").symlink_to(soname)
        return files_in(folder / "p")

    return build


@pytest.fixture
def own_cache(mesh_files, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", toolchain("gnu").env["PATH"])
    monkeypatch.setenv("HETVAL_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def mesh(mesh_files):
    """Write a package of the library into a folder."""

    def make(
        folder, version, edition="first", soname=1, *, pin=None, build="h0123abc_0", keys=None
    ):
        pin = f"mesh >={version},<{int(version.split('.')[0]) + 1}.0a0" if pin is None else pin
        info = {"run_exports.json": {"weak": [pin] if pin else []}, "hash_input.json": keys or {}}
        files = mesh_files(edition, f"libmesh.so.{soname}")
        number = int(build.rpartition("_")[2])
        return make_package(folder, "mesh", version, build, files, info=info, build_number=number)

    return make


@pytest.fixture
def variant():
    """The built variant that gave these packages."""

    def make(*paths, cuda="none", compiler="gcc"):
        built = tuple(map(artifact_for, paths))
        name, version = built[0].package, built[0].version
        identity = f"{name}-{built[0].build}"
        return Variant(identity, name, version, cuda, compiler, "none", artifacts=built)

    return make
