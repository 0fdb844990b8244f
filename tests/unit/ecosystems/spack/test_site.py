"""What a site has beside its store: externals, modules and LD_LIBRARY_PATH."""

import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetval.ecosystems.spack.drift import external_of, state_of
from hetval.knowledge.versions import STATED_IN, VERSION_IN_PC

OPEN_MPI = "".join(
    f"#define OMPI_{part}_VERSION {number}\n"
    for part, number in (("MAJOR", 5), ("MINOR", 0), ("RELEASE", 3))
)
GLIBC = "#define\t__GLIBC__\t2\n#define\t__GLIBC_MINOR__\t36\n"
MISSING = ("missing-library", "lib/libsolver.so")


@pytest.mark.parametrize(
    ("name", "file", "text", "found", "same", "other"),
    [
        ("openmpi", "include/mpi.h", OPEN_MPI, "5.0.3", "5.0", "4.1.6"),
        ("openmpi", "lib/x86_64-linux-gnu/openmpi/include/mpi.h", OPEN_MPI, "5.0.3", "5", "5.0.2"),
        ("mpich", "include/mpi.h", '#define MPICH_VERSION "4.3.0"', "4.3.0", "4.3.0-a", "4.2.3"),
        ("cuda", "include/cuda.h", "#define CUDA_VERSION 12090", "12.9", "12.9.1", "12.4.0"),
        ("llvm", "lib/clang/19/include/stddef.h", "", "19", "19.1.7", "18.1.8"),
        ("glibc", "include/features.h", GLIBC, "2.36", "2.28", "2.39"),
        ("zlib", "lib64/pkgconfig/zlib.pc", "Version: 1.3.1\n", "1.3.1", "main", "1.2.13"),
        ("openssl", "lib/pkgconfig/openssl.pc", "Version: 1.1.1w\n", "1.1.1w", "1.1.1", "1.1.1k"),
    ],
)
def test_versions_are_read_from_files(site, name, file, text, found, same, other):
    site.shop.write(f"opt/{file}", text)
    for recorded, has_drifted in ((same, False), (other, True)):
        external = external_of(site.external(name, recorded, "opt").node, "")
        assert (external.found, external.has_drifted) == (found, has_drifted)


def test_gccs_version_is_read_as_it_would_print_it(site):
    gcc = shutil.which("gcc", path=f"{site.shop.tools.prefix}/bin") or shutil.which("gcc")
    version = subprocess.check_output([gcc, "-dumpfullversion"], text=True).strip()
    script = site.shop.write("wrapper", f'#!/bin/sh\nexec {gcc} "$@"\n')
    for program, found in ((gcc, version), (script, "")):
        attributes = {"compilers": {"c": str(program)}}
        spec = site.external("gcc", "4.8.5", ".", extra_attributes=attributes)
        external = external_of(spec.node, "")
        assert (external.found, external.has_drifted) == (found, bool(found))


@given(st.lists(st.sampled_from(["#define ", "CUDA_VERSION ", "9" * 5000, "1", ".", "\0", "\n"])))
def test_any_text_gives_a_version_or_none(pieces):
    for source in (VERSION_IN_PC, *STATED_IN.values()):
        version = source.read("".join(pieces))
        assert not version or version[0].isdigit()


def test_an_upgrade_is_one_finding_that_names_each_spec(site, verdicts):
    header = site.shop.write("mpi/include/mpi.h", '#define MPICH_VERSION "4.2.3"')
    library = site.shop.library("mpi/lib/libmpi.so.12")
    mpich, cc = site.external("mpich", "4.2.3", "mpi"), site.external("nag", "7.1", "nag")
    cc.prefix.mkdir()
    specs = [site.install(name, "f() {}", mpich, cc=cc) for name in ("mesh", "solver")]
    assert verdicts(site.root / "store") == []
    assert [gap["subject"] for gap in verdicts.outcome.json["unchecked"]] == [cc.label]

    header.write_text('#define MPICH_VERSION "4.3.0"')
    cc.prefix.rmdir()
    drifted = [("warning", "external-drift", external.label) for external in (mpich, cc)]
    assert verdicts(site.root / "store") == drifted
    upgraded, gone = verdicts.outcome.findings()
    assert "recorded as 4.2.3, and is now 4.3.0" in upgraded["message"]
    assert "is gone" in gone["message"]
    assert {f"in {spec.label}" for spec in specs} < set(upgraded["evidence"])

    library.unlink()
    assert ("error", *MISSING) in verdicts(specs[1].prefix)
    assert mpich.label in str(verdicts.outcome.findings("missing-library")[0]["evidence"])


@pytest.mark.parametrize(
    "file",
    ["lib/libmpi.so", "lib/x86_64-linux-gnu/libmpi.so", "targets/x86_64-linux/lib/lib.so", "cc"],
)
def test_a_file_that_is_rewritten_in_place_changes_the_state(site, file):
    site.shop.write("opt/cc", "")
    path = site.shop.write(f"opt/{file}", "old")
    attributes = {"compilers": {"c": str(site.root / "opt/cc")}}
    node = site.external("any", "1", "opt", extra_attributes=attributes).node
    before = state_of(node)
    assert state_of(node) == before
    path.write_text("newer")
    assert state_of(node) != before


def test_a_library_on_ld_library_path_is_named(site, verdicts, monkeypatch):
    library = site.shop.library("opt/lib/libmesh.so", "mesh() {}")
    solver = site.install("solver", "f() { mesh(); }", flags=str(library))
    assert verdicts(solver.prefix) == [("error", *MISSING)]
    assert "--ld-library-path" not in verdicts.outcome.out
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{library.parent}/")
    assert verdicts(solver.prefix) == [("error", *MISSING)]
    (finding,) = verdicts.outcome.findings()
    assert str(library) in finding["evidence"][1] and "--ld-library-path" in finding["fix"]
    assert verdicts(solver.prefix, "--ld-library-path") == [
        ("warning", "undeclared-dependency", "lib/libsolver.so")
    ]


def test_so_is_another_copy_of_a_library_that_lacks_a_symbol(shop, verdicts, monkeypatch):
    newer = shop.library("../module/libmesh.so", "mesh() {}")
    shop.library("libmesh.so")
    shop.library("libsolver.so", "f() { mesh(); }", "libmesh.so -Wl,--enable-new-dtags,-rpath,$PWD")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(newer.resolve().parent))
    assert verdicts() == [("error", "undefined-symbol", "libsolver.so")]
    assert "--ld-library-path" in verdicts.outcome.findings()[0]["fix"]
    assert verdicts(None, "--ld-library-path") == []


@pytest.mark.parametrize(("folder", "severity"), [("opt/lib", "warning"), ("other", "error")])
def test_a_library_that_comes_with_a_module(site, verdicts, folder, severity):
    fabric = site.external("fabric", "1.0", "opt", module=["fabric/1.0"])
    fabric.prefix.mkdir()
    solver = site.install("solver", "", fabric)
    library = site.shop.library(f"{folder}/libwire.so")
    site.shop.library(str(solver.prefix / "lib/libsolver.so"), flags=str(library))
    assert verdicts(solver.prefix) == [(severity, *MISSING)]
    fix = verdicts.outcome.findings()[0]["fix"]
    assert "`module load fabric/1.0`" in fix and "--ld-library-path" in fix


def test_glibcs_prefix_declares_no_other_library(site, verdicts):
    site.shop.library("usr/lib/libmesh.so")
    glibc = site.external("glibc", "2.17", "usr")
    solver = site.install("solver", "f() {}", glibc)
    assert verdicts(solver.prefix) == [("warning", "undeclared-dependency", "lib/libsolver.so")]
