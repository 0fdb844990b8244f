"""The loader model, against the real ld.so."""

import os
import random
import re
import subprocess

import pytest

from hetval.analysis.loading.bindings import Bindings
from hetval.binary.loader import ldso
from hetval.binary.loader.ldso import Loader
from hetval.binary.read import Reader


def by_ld_so(program, library_path=""):
    """The files in the order loaded, the names not found, and the symbols not defined."""
    settings = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_BIND_NOW": "1", "LD_WARN": "1"}
    env = {**settings, "LD_LIBRARY_PATH": library_path}
    result = subprocess.run([program], env=env, capture_output=True, text=True)
    files = [os.path.realpath(path) for path in re.findall(r"(/.*) \(0x", result.stdout)]
    return (
        [file for file in files if "/ld-" not in file],
        set(re.findall(r"\t(\S+) => not found", result.stdout)),
        set(re.findall(r"undefined symbol: (\w+)", result.stderr)),
    )


def by_model(program, library_path=""):
    read, bindings = Reader(), Bindings()
    process = Loader(read, library_path=[library_path] if library_path else []).load(*read(program))
    return (
        [str(binary.path) for binary in process.loaded[1:] if not binary.name.startswith("ld-")],
        {link.name for link in process.missing},
        {s.name for binary in process.loaded for s in bindings.unresolved(binary, process)},
    )


@pytest.mark.parametrize("seed", range(30))
def test_random_graphs(seed, shop):
    """Copies of five libraries in three folders, each with its own needs, RPATH or RUNPATH."""
    rng, names, folders = random.Random(seed), "defgh", ("x", "y", "y/z")
    root = shop.root
    shop.run("mkdir -p x y/z stubs && ln -s y/z link && as /dev/null -o e.o")
    commands = [f"ld -shared e.o -soname lib{name}.so -o stubs/lib{name}.so" for name in names]

    def flags(most):
        places = ["$ORIGIN", "${ORIGIN}/z", "$ORIGIN/..", "$ORIGIN/../x", "$ORIGIN/no/../../y"]
        places += [f"{root}/{folder}" for folder in (*folders, "link")]
        path = ":".join(rng.sample(places, rng.randint(most, 3)))
        tags = rng.choice(["--enable-new-dtags", "--disable-new-dtags", "--disable-new-dtags"])
        needs = [f"stubs/lib{name}.so" for name in rng.sample(names, rng.randint(most, 2))]
        return [tags, *([f"-rpath='{path}'"] if path else []), *needs]

    for name in names:
        files = [f"{folder}/lib{name}.so" for folder in rng.sample(folders, rng.randint(1, 3))]
        for file in files:
            if file != files[0] and rng.random() < 0.3:
                commands.append(f"ln -s '{root}'/{files[0]} {file}")
            else:
                commands.append(
                    f"ld -shared e.o -soname lib{name}.so -o {file} {' '.join(flags(0))}"
                )
    shop.run(" && ".join(commands))
    program = shop.program("x/main", flags=" ".join(f"-Wl,{flag}" for flag in flags(2)))
    library_path = rng.choice(["", f"{root}/y"])
    real, model = by_ld_so(program, library_path), by_model(program, library_path)
    # After the first name that is not found, a real program would have stopped.
    assert bool(real[1]) == bool(model[1])
    assert set(real[0]) == set(model[0]) if real[1] else real == model


VERSIONED = """
int old(void) { return 1; } int new(void) { return 2; }
__asm__(".symver old, f@V1"); __asm__(".symver new, %s");
"""
MAP = "V1 { }; V2 { } V1; V3 { } V2;"
PROVIDERS = {
    "unversioned": ("int f(void) { return puts(0); }", None),
    "old and default": (VERSIONED % "f@@V2", MAP),
    "only old": (VERSIONED % "g@@V2", MAP),
    "only hidden": (VERSIONED.replace("f@V1", "g@V1") % "f@V2", MAP),
    "only newer": (VERSIONED.replace("f@V1", "g@V1") % "f@@V3", MAP),
    "outside the versions": ("int f(void) { return 0; }", MAP),
}


@pytest.mark.parametrize("linked", ["unversioned", "old and default"])
def test_symbol_versions(linked, shop):
    def provide(name):
        source, versions = PROVIDERS[name]
        shop.write("map", versions or "{ global: *; };")
        shop.library("libf.so", source, "-Wl,--version-script,map")

    provide(linked)
    program = shop.program("main", "int main() { return f(); }", "libf.so -Wl,-rpath,'$ORIGIN'")
    undefined = set()
    for name in PROVIDERS:
        provide(name)
        assert by_model(program) == by_ld_so(program), name
        undefined.add(bool(by_model(program)[2]))
    assert undefined == {False, True}


def test_weak_and_unused_imports_are_not_sought(shop):
    source = "int maybe(void) __attribute__((weak)); int f(void) { return maybe() + needed(); }"
    shop.library("libf.so", source, "-Wl,-u,unused")
    program = shop.program("main", flags="libf.so -Wl,-rpath,'$ORIGIN'")
    assert by_model(program) == by_ld_so(program)
    assert by_model(program)[2] == {"needed"}


def test_another_machines_library_is_passed_over(shop):
    data = bytearray(shop.library("b/libf.so").read_bytes())
    data[18] = 21
    shop.write("a/libf.so", data)
    program = shop.program("main", flags="b/libf.so -Wl,-rpath,'$ORIGIN/a:$ORIGIN/b'")
    assert by_model(program) == by_ld_so(program)
    assert str(shop.root / "b/libf.so") in by_model(program)[0]


def test_the_search_stops_at_another_systems_library(shop, verdicts):
    data = bytearray(shop.library("b/libf.so").read_bytes())
    data[7] = 9  # FreeBSD
    shop.write("a/libf.so", data)
    shop.program("main", flags="b/libf.so -Wl,-rpath,'$ORIGIN/a:$ORIGIN/b'")
    assert "OS ABI invalid" in shop.run("./main", check=False).stdout
    assert verdicts() == [("error", "missing-library", "main")]


x86_only = pytest.mark.skipif(ldso.THIS_MACHINE != "x86_64", reason="needs x86-64's levels")
TUNED = "lib/glibc-hwcaps/x86-64-v2"


@x86_only
@pytest.mark.parametrize("folder", [TUNED, "lib/glibc-hwcaps/power9"])
def test_a_library_only_in_glibc_hwcaps(folder, shop, verdicts):
    shop.library(f"{folder}/libg.so")
    shop.library(f"{folder}/libf.so", flags=f"{folder}/libg.so -Wl,-rpath,'$ORIGIN'")
    program = shop.program("main", flags=f"{folder}/libf.so -Wl,-rpath,'$ORIGIN/lib'")
    assert by_model(program) == by_ld_so(program)
    assert (("error", "missing-library", "main") in verdicts()) == (folder != TUNED)


@x86_only
def test_the_build_for_the_most_processors_is_taken(shop):
    for folder in ("lib/glibc-hwcaps/x86-64-v4", TUNED, "lib"):
        library = shop.library(f"{folder}/libf.so")
        program = shop.program("main", flags=f"{folder}/libf.so -Wl,-rpath,'$ORIGIN/lib'")
        assert by_model(program)[0][0] == str(library)


@x86_only
def test_glibc_hwcaps_in_ldconfigs_cache(shop, monkeypatch):
    for name in (f"{TUNED}/libf.so.1", f"{TUNED}/libg.so.1", "lib/libg.so.1"):
        shop.library(name)
    shop.write("ld.so.conf", "/lib\n")
    if shop.run("/sbin/ldconfig -X -r . -f /ld.so.conf -C /cache", check=False).returncode:
        pytest.skip("needs ldconfig")
    monkeypatch.setattr(ldso, "LD_SO_CACHE", shop.root / "cache")
    read = Reader()
    loader = Loader(lambda path: read(f"{shop.root}{path}"))
    found = [loader.installed(name)[0].path.parent for name in ("libf.so.1", "libg.so.1")]
    assert found == [shop.root / TUNED, shop.root / "lib"]


def test_the_search_stops_at_a_linker_script(shop, verdicts):
    shop.library("b/libf.so")
    shop.write("a/libf.so", "INPUT(libf.so.1)\n" * 10)
    shop.program("main", flags="b/libf.so -Wl,-rpath,'$ORIGIN/a:$ORIGIN/b'")
    assert "invalid ELF header" in shop.run("./main", check=False).stdout
    assert verdicts() == [("error", "missing-library", "main")]


def test_a_library_that_lost_its_versions_is_a_warning(shop, verdicts):
    shop.write("map", "V1 { global: *; };")
    shop.library("libf.so", "f() { return getpid(); }", "-Wl,--version-script,map")
    shop.program("main", "main() { f(); }", "libf.so -Wl,-rpath,'$ORIGIN'")
    shop.library("libf.so", "f() { return getpid(); }")
    assert "no version information" in shop.run("./main").stdout
    assert verdicts() == [("warning", "version-floor", "main")]


def test_a_library_without_a_version_table_is_an_error(shop, verdicts):
    shop.write("map", "V1 { global: *; };")
    shop.library("libf.so", "f() { return 0; }", "-Wl,--version-script,map")
    shop.program("main", "main() { return f(); }", "libf.so -Wl,-rpath,'$ORIGIN'")
    shop.library("libf.so", "f() { return 0; }", "-nostdlib")
    assert shop.run("./main", check=False).returncode
    assert verdicts() == [("error", "version-floor", "main")]


def test_a_chain_past_the_limit_is_refused(shop, hetval):
    shop.library("lib0001.so")
    data = shop.library("lib0000.so", flags="lib0001.so -Wl,-rpath,'$ORIGIN'").read_bytes()
    for number in range(1002):
        names = {b"lib0000": b"lib%04d" % number, b"lib0001": b"lib%04d" % ((number + 1) % 1002)}
        shop.write(f"lib{number:04}.so", re.sub(rb"lib000[01]", lambda m, n=names: n[m[0]], data))
    outcome = hetval("check", shop.root)
    assert outcome.status == 2 and "the limit, 1000" in outcome.err


def test_nodefaultlib(shop):
    program = shop.program("main", flags="-Wl,-z,nodefaultlib")
    assert by_model(program)[1] == by_ld_so(program)[1] == {"libc.so.6"}


def test_a_missing_interpreter(shop, verdicts):
    shop.program("main", flags="-Wl,--dynamic-linker=/opt/build/lib/ld.so")
    assert shop.run("./main", check=False).returncode != 0
    assert verdicts() == [("error", "missing-library", "main")]


def test_ld_library_path_counts_only_when_asked(shop, verdicts, monkeypatch):
    shop.library("far/libf.so")
    program = shop.program("main", flags="far/libf.so")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(shop.root / "far"))
    assert verdicts(program) == [("error", "missing-library", "main")]
    assert verdicts(program, "--ld-library-path") == []
