"""Healthy things that look like faults, each beside the fault that it looks like."""

import pytest

HERE = "-Wl,-rpath,'$ORIGIN'"
OPENER = "void *dlopen(); int main(int n, char **v) { return !dlopen(v[1], 2); }"
HOST = f"int host_log() {{}} {OPENER}"
USES_CXX = 'extern "C" void *make() { return new int; }'


def error(rule, subject):
    return [("error", rule, subject)]


def warning(rule, subject):
    return [("warning", rule, subject)]


def test_a_python_extension_borrows_only_from_python(shop, verdicts):
    source = "PyInit_fast() { return PyModule_Create2() + cos(); }"
    shop.library("fast.cpython-312-x86_64-linux-gnu.so", source)
    assert verdicts() == []
    shop.library("slow.so", "PyInit_slow() { return PyModule_Create2() + cudaMalloc(); }")
    assert verdicts() == error("undefined-symbol", "slow.so")
    assert verdicts.outcome.findings()[0]["evidence"] == ["cudaMalloc"]


@pytest.mark.parametrize("name", ["lib/app/auth.so", "lib/libauth.so.1", "bin/auth.so"])
def test_a_plugin_needs_a_host(name, shop, verdicts):
    shop.library(name, "start() { host_log(); }")
    assert verdicts() == error("undefined-symbol", name)
    shop.program("bin/app", HOST, "-rdynamic -ldl")
    shop.run(f"bin/app {name}")
    guessed = warning("undefined-symbol", name) if name.endswith(".1") else []  # it may be linked
    assert verdicts() == guessed
    shop.library(name, "start() { host_log(); host_gone(); }")
    assert verdicts() == error("undefined-symbol", name) + guessed
    assert ["host_gone"] in [item["evidence"] for item in verdicts.outcome.findings()]


def test_a_plugin_checked_alone_finds_its_host(shop, verdicts):
    shop.program("bin/app", HOST, "-rdynamic -ldl")
    assert verdicts(shop.library("lib/app/auth.so", "start() { host_log(); }")) == []


def test_a_plugin_borrows_from_its_hosts_library_and_rpath(shop, verdicts):
    shop.library("lib/libcore.so.1", "core() {}")
    shop.library("lib/libextra.so.1", "extra() {}")
    rpath = "-Wl,--disable-new-dtags,-rpath,'$ORIGIN/../lib'"
    shop.program("bin/app", OPENER, f"lib/libcore.so.1 -ldl {rpath}")
    shop.library("lib/app/auth.so", "start() { core(); extra(); }", "lib/libextra.so.1")
    shop.run("bin/app lib/app/auth.so")
    assert {severity for severity, *_ in verdicts()} == {"warning"}  # nothing ties it to that host


def test_a_library_is_not_excused_by_a_program_that_never_opens_it(shop, verdicts):
    shop.library("lib/libcore.so.1", "core() {}")
    shop.program("bin/app", OPENER, "lib/libcore.so.1 -ldl -Wl,-rpath,'$ORIGIN/../lib'")
    shop.library("lib/libuser.so.1", "start() { core(); }")
    assert verdicts() == error("undefined-symbol", "lib/libuser.so.1")
    assert "-lcore" in verdicts.outcome.findings()[0]["fix"]


def test_a_runtime_is_missing_though_the_packages_own_program_loads_it(shop, verdicts):
    shop.library("lib/libsolver.so.1", USES_CXX, language="c++")
    rpath = f"-Wl,-rpath,'$ORIGIN/../lib:{shop.tools.prefix}/lib'"
    shop.program("bin/info", OPENER, f"lib/libsolver.so.1 -lstdc++ -ldl {rpath}")
    assert verdicts() == error("missing-runtime", "lib/libsolver.so.1")


def test_underlinking_that_every_program_hides_is_a_warning(shop, verdicts):
    shop.library("libcore.so", "core() {}")
    shop.library("libuser.so", "start() { core(); }")
    shop.library("libtop.so", "top() { start(); }", f"libuser.so libcore.so {HERE}")
    assert verdicts() == warning("undefined-symbol", "libuser.so")
    shop.program("app", "main() { start(); }", f"libuser.so libcore.so {HERE}")
    assert verdicts() == warning("undefined-symbol", "libuser.so")


def test_a_callback_must_be_in_each_program(shop, verdicts):
    shop.library("libloop.so", "extern int ticks; loop() { return ticks; }")
    shop.program("good", "int ticks; main() { loop(); }", f"libloop.so {HERE}")
    assert verdicts() == []
    shop.program("bad", "main() { loop(); }", f"libloop.so {HERE}")
    assert shop.run("./bad", check=False).returncode != 0
    assert verdicts() == error("undefined-symbol", "bad")


def test_an_inherited_rpath_serves_a_private_library(shop, verdicts):
    shop.library("lib/libleaf.so")
    shop.library("lib/libmid.so", flags="lib/libleaf.so")
    shop.program("app", flags="lib/libmid.so -Wl,--disable-new-dtags,-rpath,'$ORIGIN/lib'")
    shop.run("./app")
    assert verdicts() == []


def test_a_library_reached_through_a_link_has_that_origin(shop, verdicts):
    shop.library("lib/libleaf.so")
    shop.library("targets/libmid.so", flags=f"lib/libleaf.so {HERE}")
    assert verdicts() == error("missing-library", "targets/libmid.so")
    (shop.root / "lib/libmid.so").symlink_to("../targets/libmid.so")
    assert verdicts() == []


def test_cblas_may_be_left_to_the_consumer(shop, verdicts):
    shop.library("libnum.so.1", "dot() { cblas_ddot(); }")
    assert verdicts() == error("undefined-symbol", "libnum.so.1")
    shop.library("libnumcblas.so.0", "cblas_ddot() {}")
    shop.program("good", "main() { dot(); }", f"libnum.so.1 libnumcblas.so.0 {HERE}")
    assert verdicts() == warning("undefined-symbol", "libnum.so.1")
    shop.program("bad", "main() { dot(); }", f"libnum.so.1 {HERE}")
    assert verdicts() == error("undefined-symbol", "bad") + warning(
        "undefined-symbol", "libnum.so.1"
    )


def test_layers_leave_each_other_to_the_consumer(shop, verdicts):
    shop.library("libmath_core.so.2", "kernel() { threads(); }")
    shop.library("libmath_serial.so.2", "threads() { kernel(); }")
    assert len(verdicts()) == 2
    shop.library("libmath_gnu.so.2", "threads() { kernel(); GOMP_parallel(); }")
    shop.library(
        "libmath_avx.so.2", "f() { kernel(); cos(); _Znwm(); }", f"libmath_core.so.2 {HERE}"
    )
    assert verdicts() == []
    for source in ("f() { nowhere(); }", "f() { kernel(); cudaMalloc(); }"):
        shop.library("libmath_gpu.so.2", source)
        assert verdicts() == error("undefined-symbol", "libmath_gpu.so.2")


def test_a_library_borrows_from_python_only_through_an_extension(shop, verdicts):
    shop.library("libembed.so", "start() { Py_Initialize(); }")
    assert verdicts() == warning("undefined-symbol", "libembed.so")
    shop.library("fast.so", "PyInit_fast() { start(); }", f"-L. -lembed {HERE}")
    assert verdicts() == []


def test_the_driver_is_the_users(shop, verdicts):
    shop.library("../stubs/libcuda.so.1", "cuInit() {}")
    shop.library("libgpu.so", "f() { cuInit(); }", "../stubs/libcuda.so.1")
    assert verdicts() == []
    shop.library("libgpu.so", "f() { cuInit(); cudaMalloc(); }", "../stubs/libcuda.so.1")
    assert verdicts() == error("undefined-symbol", "libgpu.so")
    assert verdicts.outcome.findings()[0]["evidence"] == ["cudaMalloc"]
    shop.library("libgpu.so", "f() { cuInit(); }")
    assert verdicts() == error("undefined-symbol", "libgpu.so")


def test_a_gpu_plugin_is_optional_unless_cuda_is_promised(shop, verdicts):
    shop.library("../libcudart.so.99", "cudaMalloc() {}")
    shop.library("lib/app/cuda.so", "f() { cudaMalloc(); }", "../libcudart.so.99")
    assert verdicts() == error("missing-library", "lib/app/cuda.so")
    shop.program("bin/app", OPENER, "-ldl")
    assert verdicts() == warning("missing-library", "lib/app/cuda.so")
    gaps = [(gap["subject"], gap["what"]) for gap in verdicts.outcome.json["unchecked"]]
    assert ("lib/app/cuda.so", "symbols") in gaps
    assert verdicts(None, "--cuda", "99") == error("missing-library", "lib/app/cuda.so")


def test_a_library_that_only_plugins_need_is_part_of_them(shop, verdicts):
    shop.program("bin/app", HOST, "-rdynamic -ldl")
    shop.library("../libibverbs.so.99")
    shop.library("lib/libcommon.so.1", flags="../libibverbs.so.99")
    assert verdicts() == error("missing-library", "lib/libcommon.so.1")
    shop.library("lib/app/verbs.so", flags="lib/libcommon.so.1 -Wl,-rpath,'$ORIGIN/..'")
    assert verdicts() == warning("missing-library", "lib/libcommon.so.1")


def test_a_plugin_may_be_known_by_its_entry_point(shop, verdicts):
    shop.library("../libibverbs.so.99")
    shop.library("libverbs-net.so", "net_provider() {}", "../libibverbs.so.99")
    shop.library("libnet.so.1", 'scan(char *f) { dlsym(dlopen(f, 2), "other"); }', "-ldl")
    assert verdicts() == error("missing-library", "libverbs-net.so")
    shop.library("libnet.so.1", 'scan(char *f) { dlsym(dlopen(f, 2), "net_provider"); }', "-ldl")
    assert verdicts() == warning("missing-library", "libverbs-net.so")


def test_a_library_may_be_the_host(shop, verdicts):
    shop.library("libcore.so.2", 'core() { dlopen("libavx.so.2", 2); }', "-ldl")
    shop.library("libavx.so.2", "kernel() { core(); }", "libcore.so.2")
    guessed = warning("missing-library", "libavx.so.2")  # by a word in its host's text
    assert verdicts() == guessed
    shop.library("libuser.so.2", "kernel() { core(); }", "libcore.so.2")
    assert verdicts() == error("missing-library", "libuser.so.2") + guessed


def test_a_profiler_is_put_before_a_programs_mpi(shop, verdicts):
    shop.library("libtrace.so.1", "MPI_Send() { PMPI_Send(); PMPI_Wtime(); }")
    assert verdicts() == []
    shop.library("libtrace.so.1", "send_all() { MPI_Send(); }")
    assert verdicts() == error("undefined-symbol", "libtrace.so.1")


def test_every_program_has_libc_but_not_libm(shop, verdicts):
    shop.library("liba.so", "f() { puts(0); }", "-nostdlib")
    assert verdicts() == []
    shop.library("liba.so", "f() { cos(); }")
    assert verdicts() == error("undefined-symbol", "liba.so")
    assert "-lm " in verdicts.outcome.findings()[0]["fix"]


def test_runtimes_are_compared_by_file(shop, verdicts):
    shop.library("libomp.so", "GOMP_parallel() {} __kmpc_fork_call() {}")
    shop.library("libgomp.so.1", "GOMP_parallel() {}")
    source = "main() { GOMP_parallel(); __kmpc_fork_call(); }"
    shop.program("app", source, f"libgomp.so.1 libomp.so {HERE}")
    assert verdicts() == error("openmp-mix", "app")
    shop.run("ln -sf libomp.so libgomp.so.1")
    assert verdicts() == []


def test_what_is_never_loaded_is_listed_and_not_blamed(shop, verdicts):
    shop.library("lib/libgood.so")
    broken = shop.library("lib/stubs/libstub.so", "f() { nowhere(); }").read_bytes()
    shop.write("x86_64-conda-linux-gnu/sysroot/lib64/libx.so", broken)
    shop.write("share/tool/tests/data/libcut.so", broken[:100])
    shop.write("lib/libcross.so", broken[:18] + b"\x15" + broken[19:])
    shop.library("board/lib/libc.so.6", "f() { nowhere(); }", "-nostdlib")
    shop.run("objcopy --only-keep-debug lib/stubs/libstub.so lib/libgood.so.debug")
    assert verdicts() == [  # only a folder's name says that these are not loaded
        *warning("corrupt-binary", "share/tool/tests/data/libcut.so"),
        *warning("undefined-symbol", "board/lib/libc.so.6"),
        *warning("undefined-symbol", "lib/stubs/libstub.so"),
        *warning("undefined-symbol", "x86_64-conda-linux-gnu/sysroot/lib64/libx.so"),
    ]
    unchecked = {item["subject"] for item in verdicts.outcome.json["unchecked"]}
    assert {"lib/libcross.so", "lib/libgood.so.debug"} <= unchecked
    shop.run("gcc -c -x c /dev/null -o board/lib/crt1.o")  # which proves a sysroot
    assert "board/lib/libc.so.6" not in [subject for *_, subject in verdicts()]


def test_one_cause_is_one_finding(shop, verdicts):
    shop.library("../libgone.so")
    for name in "abc":
        shop.library(f"lib{name}.so", "f() { gone(); }", "../libgone.so")
    shop.program("app", flags=f"liba.so {HERE}")
    assert verdicts() == error("missing-library", "liba.so")
    assert "also in libc.so" in verdicts.outcome.findings()[0]["evidence"]


def test_a_program_alone_answers_for_what_it_loads(shop, verdicts):
    shop.library("liba.so", "f() { nowhere(); }")
    assert verdicts(shop.program("app", flags=f"liba.so {HERE}")) == error(
        "undefined-symbol", "app"
    )


def test_an_object_and_an_archive_that_spell_a_name_differently(shop, verdicts):
    shop.write("../main.f90", "call gpu_setup()\nend\n")
    shop.write("../gpu.c", "void gpu_setup__(void) {}")
    shop.run("gfortran -c ../main.f90 && gcc -c ../gpu.c && ar rcs libgpu.a gpu.o && rm gpu.o")
    assert verdicts() == error("fortran-mangling", "main.o")
    assert verdicts(shop.root / "libgpu.a") == []


GUARD = "try:\n    from . import _extra\nexcept ImportError:\n    %s\n"


@pytest.mark.parametrize(
    ("sources", "severity"),
    [
        ({"__init__.py": GUARD % "pass"}, "note"),
        ({"extra.py": GUARD % "raise", "more.py": "import mesh._extra"}, "note"),
        ({}, "warning"),
        ({"__init__.py": GUARD % "raise"}, "error"),
        ({"extra.py": "def run():\n    from mesh._extra import f"}, "warning"),
        (
            {
                "extra.py": GUARD % "pass",
                "io/__init__.py": "from .. import more",
                "more.py": "import mesh._extra",
            },
            "error",
        ),
        ({"extra.py": "import (_extra"}, "error"),
    ],
)
def test_a_python_module_may_be_optional(sources, severity, shop, verdicts):
    shop.library("../libgone.so.1")
    shop.library("mesh/_extra.so", "PyInit__extra() {}", "../libgone.so.1")
    for name, text in {"__init__.py": "", **sources}.items():
        shop.write(f"mesh/{name}", text)
    is_told = severity != "error" and sources  # nothing else works, so it is no less than this
    assert verdicts() == [("warning" if is_told else "error", "missing-library", "mesh/_extra.so")]
    shop.library("mesh/_core.so", "PyInit__core() {}")
    assert verdicts() == [(severity, "missing-library", "mesh/_extra.so")]
    shop.library("mesh/libs/libgone.so.1")  # it is meant to load, and lacks an RPATH
    assert verdicts() == error("missing-library", "mesh/_extra.so")


def test_plugins_whose_program_is_not_here(shop, verdicts):
    for name in ("auth.so", "audit.so", "libreplica.so"):
        shop.library("lib/plugin.so", "magic() { host_log(); }").rename(shop.root / "lib" / name)
    assert verdicts() == warning("undefined-symbol", "lib/audit.so")
    shop.library("lib/auth.so", "magic() { host_log(); cudaMalloc(); }")
    assert error("undefined-symbol", "lib/auth.so")[0] in verdicts()
    shop.library("lib/auth.so", "magic() { host_log(); }")
    shop.program("bin/app", OPENER, "-ldl")
    assert verdicts() == error("undefined-symbol", "lib/audit.so")


@pytest.mark.parametrize("flag", ["-lcore", "-lgeneric"])
def test_underlinking_that_pkg_config_mends_is_a_warning(flag, shop, verdicts):
    shop.library("lib/libcore.so", "core() {}")
    (shop.root / "lib/libgeneric.so").symlink_to("libcore.so")
    shop.library("lib/libuser.so", "start() { core(); }")
    shop.write("lib/pkgconfig/core.pc", f"Libs: {flag}\n")
    shop.write("lib/pkgconfig/user.pc", "Libs: -luser -lm\n")
    assert verdicts() == error("undefined-symbol", "lib/libuser.so")
    shop.write("lib/pkgconfig/user.pc", "Requires: core >= 1\nLibs: -luser -lcudart\n")
    assert verdicts() == warning("undefined-symbol", "lib/libuser.so")
    shop.library("lib/libuser.so", "start() { cudaMalloc(); }")
    assert verdicts() == error("undefined-symbol", "lib/libuser.so")


def test_a_host_may_open_a_plugins_library_first(shop, verdicts):
    shop.library("lib/app/libfirst.so")
    shop.library("lib/app/libsecond.so", flags="lib/app/libfirst.so")
    shop.program("bin/app", OPENER, "-ldl")
    assert verdicts() == error("missing-library", "lib/app/libsecond.so")
    source = "main(int n, char **v) { return !(dlopen(v[1], 2) && dlopen(v[2], 2)); }"
    shop.library("lib/app/libvm.so", f"void *dlopen(); {source}", f"-ldl {HERE}")
    shop.program("bin/app", "", "lib/app/libvm.so -Wl,-rpath,'$ORIGIN/../lib/app'")
    shop.run("bin/app libfirst.so libsecond.so")
    assert verdicts() == warning("missing-library", "lib/app/libsecond.so")


@pytest.mark.parametrize(
    ("folder", "severity"), [("bin", "error"), ("libexec", "warning"), ("lib/app/bin", "warning")]
)
def test_a_helper_program_may_be_given_its_search_path(folder, severity, shop, verdicts):
    shop.library("lib/libcore.so")
    shop.program(f"{folder}/tool", flags="lib/libcore.so")
    assert verdicts() == [(severity, "missing-library", f"{folder}/tool")]
    (shop.root / "lib/libcore.so").unlink()
    assert verdicts() == error("missing-library", f"{folder}/tool")


def test_a_plugin_may_need_another_of_its_hosts(shop, verdicts):
    source = (
        "void *dlopen(); main(int n, char **v) { return !(dlopen(v[1], 2) && dlopen(v[2], 2)); }"
    )
    shop.library("lib/libvm.so", source, "-ldl")
    host = "lib/libvm.so -Wl,-rpath,'$ORIGIN/..'"
    shop.library("lib/vm/libbasic.so")
    shop.library("lib/vm/libfast.so", flags=f"lib/vm/libbasic.so {host}")
    assert verdicts() == error("missing-library", "lib/vm/libfast.so")
    shop.library("lib/vm/libbasic.so", flags=host)
    shop.program("../app", "", "lib/libvm.so -Wl,-rpath,'$ORIGIN/out/lib'")
    shop.run("../app lib/vm/libbasic.so lib/vm/libfast.so")
    assert verdicts() == warning("missing-library", "lib/vm/libfast.so")


def test_a_tcl_extension_borrows_from_tcl(shop, verdicts):
    shop.library("libmesh.so", "Mesh_Init() { Tcl_Eval(); }")
    assert verdicts() == warning("undefined-symbol", "libmesh.so")
    shop.library("libmesh.so", "run() { Tcl_Eval(); }")
    assert verdicts() == error("undefined-symbol", "libmesh.so")


def test_a_plugin_is_not_blamed_for_what_its_host_lacks(shop, verdicts):
    shop.library("../libgone.so")
    shop.library("lib/app/libvm.so", "run() { dlopen(); }", "../libgone.so -ldl")
    shop.library("lib/app/auth.so", flags="lib/app/libvm.so")
    assert verdicts() == error("missing-library", "lib/app/libvm.so")


def test_what_else_an_optional_plugin_lacks_is_a_warning(shop, verdicts):
    shop.program("bin/app", OPENER, "-ldl")
    shop.library("../libibverbs.so.99")
    shop.library("../libgone.so")
    shop.library("lib/app/verbs.so", flags="../libibverbs.so.99 ../libgone.so")
    assert [severity for severity, *_ in verdicts()] == ["warning", "warning"]


def test_lapack_is_not_cuda(shop, verdicts):
    shop.library("liblapack.so.3", "cunmqr_() {}")
    shop.library("libuser.so", "f() { cunmqr_(); }", f"liblapack.so.3 {HERE}")
    assert verdicts(None, "--cuda", "none") == []


def test_an_underscore_may_not_be_meant_for_fortran(shop, verdicts):
    shop.library("libshim.so", "void sum64_(int n) {}", "-g")
    assert verdicts() == warning("fortran-call", "libshim.so")
    shop.library("libshim.so", "void c_sum64_(int n) {} void sum_64_(int *n) {}", "-g")
    shop.library("libmpifort.so.12", "void mpi_conversion_fn_null_(int n) {}", "-g")
    assert verdicts() == []


def test_a_scripts_help_text_runs_nothing(shop, verdicts):
    shop.library("lib/libmesh.so")
    command = '"/home/conda/mesh_1700000000000/_build_env/bin/gcc" a.c'
    shop.write("bin/mesh-config", f"#!/bin/sh\nusage='For example:\n {command}'\necho $usage\n")
    assert verdicts() == []
    shop.write("bin/mesh-config", f"#!/bin/sh\nusage='None\n'\n{command}\n")
    assert verdicts() == error("path-leak", "bin/mesh-config")
    assert "line 4" in verdicts.outcome.findings()[0]["evidence"][0]


def test_a_config_file_may_serve_its_build_tree_too(shop, verdicts):
    shop.library("lib/libmesh.so")
    line = 'set_and_check(MESH_DIR "/tmp/conda-bld/mesh_1700000000000/work")\n'
    shop.write("lib/cmake/meshConfig.cmake", f"if(MESH_IN_BUILD)\n  {line}endif()\n")
    assert verdicts() == warning("path-leak", "lib/cmake/meshConfig.cmake")
    shop.write("lib/cmake/meshConfig.cmake", line)
    assert verdicts() == error("path-leak", "lib/cmake/meshConfig.cmake")


def test_a_wrapper_spells_the_name_that_it_looks_up(shop, verdicts):
    shop.write("include/one.h", "int solver_init(int);")
    shop.library("lib/libone.so", "int solver_init(int n) {}", "-g")
    source = 'void *dlsym(); int solver_init(double a, double b) { dlsym(0, "%s"); }'
    shop.library("lib/libtwo.so", source % "other", "-g -ldl")
    assert verdicts() == []
    shop.library("lib/libtwo.so", source % "solver_init", "-g -ldl")
    assert verdicts() == error("prototype-drift", "lib/libtwo.so")


def test_a_folder_that_is_only_named_like_a_build_folder(shop, verdicts):
    library = shop.library("../opt/build-tools/libk.so").resolve()
    shop.program("app", flags=f"{library} -Wl,-rpath,{library.parent}")
    assert verdicts() == warning("path-leak", "app")


TRY = "try:\n    from . import _extra\nexcept %s:\n    %s\n"


@pytest.mark.parametrize(
    ("text", "severity"),
    [
        (TRY % ("ImportError", "__import__('sys').stderr.flush()"), "note"),
        (TRY % ("ImportError", "raise ImportError('reinstall')"), "error"),
        (TRY % ("ImportError", "sys.exit(1)"), "error"),
        (TRY % ("ImportError", "pass\nfrom ._extra import f"), "error"),
        (TRY % ("ModuleNotFoundError", "pass"), "error"),
        (TRY % ("ImportError", "if FORCED: raise"), "warning"),
        (TRY % ("ImportError", "import _extra"), "warning"),
        (TRY % ("ERRORS", "pass"), "warning"),
        (
            "try:\n    pass\nexcept ImportError:\n    pass\nelse:\n    from . import _extra",
            "warning",
        ),
        (
            "try:\n    pass\nexcept ImportError:\n    pass\nfinally:\n    from . import _extra",
            "error",
        ),
    ],
)
def test_only_a_guard_that_carries_on_is_proof(text, severity, shop, verdicts):
    shop.library("../libgone.so.1")
    shop.library("mesh/_extra.so", "PyInit__extra() {}", "../libgone.so.1")
    shop.library("mesh/_core.so", "PyInit__core() {}")
    shop.write("mesh/__init__.py", "from . import _core, api")
    shop.write("mesh/api.py", text)
    assert verdicts() == [(severity, "missing-library", "mesh/_extra.so")]


def test_an_imported_package_may_make_its_symbols_global(shop, verdicts):
    shop.library("base/lib/libcore.so", "core() {}")
    shop.write("base/__init__.py", "ctypes.CDLL('lib/libcore.so', ctypes.RTLD_GLOBAL)")
    shop.library("mesh/_fast.so", "PyInit__fast() { core(); }")
    shop.write("mesh/__init__.py", "from . import _fast")
    assert verdicts() == error("undefined-symbol", "mesh/_fast.so")
    shop.write("mesh/__init__.py", "import base\nfrom . import _fast")
    assert verdicts() == warning("undefined-symbol", "mesh/_fast.so")


def test_a_library_that_is_offered_for_linking_is_no_proven_plugin(shop, verdicts):
    shop.program("bin/app", HOST, "-rdynamic -ldl")
    shop.library("lib/libutil.so", "start() { host_log(); }")
    assert verdicts() == []
    shop.write("lib/pkgconfig/util.pc", "Libs: -lutil\n")
    assert verdicts() == warning("undefined-symbol", "lib/libutil.so")


def test_a_programs_exports_prove_a_plugin_with_a_number(shop, verdicts):
    shop.program("bin/app", HOST, "-rdynamic -ldl")
    shop.library("lib/app/libplugin.so.0", "start() { host_log(); }")
    assert verdicts() == []


def test_a_folder_above_the_target_makes_no_plugin(shop, verdicts):
    shop.library("../libibverbs.so.99")
    shop.program("var/lib/ci/bin/app", OPENER, "-ldl")
    shop.library("var/lib/ci/lib/libnet.so.1", flags="../libibverbs.so.99")
    assert verdicts(shop.root / "var/lib/ci") == error("missing-library", "lib/libnet.so.1")


def test_a_script_may_set_a_programs_search_path(shop, verdicts):
    shop.library("lib/libcore.so")
    shop.program("bin/app.bin", flags="lib/libcore.so")
    shop.write("start.sh", '#!/bin/sh\nLD_LIBRARY_PATH=lib exec bin/other "$@"\n')
    assert verdicts() == error("missing-library", "bin/app.bin")
    shop.write("start.sh", '#!/bin/sh\nLD_LIBRARY_PATH=lib exec bin/app.bin "$@"\n')
    shop.run("sh start.sh")
    assert verdicts() == warning("missing-library", "bin/app.bin")
