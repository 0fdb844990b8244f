"""`fortran-call` and `prototype-drift` beyond their examples: look-alikes, and missing types."""

import time

import pytest

from tests.support.toolchains import toolchain

CALLER = "call f(1)\nend\n"


def check(hetval, folder, files, commands):
    (folder / "out").mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    toolchain("gnu").run("set -e\n" + commands, folder)
    return hetval("check", folder / "out").json


def fortran_calling(hetval, folder, definition, flags="-g"):
    commands = f"""gcc {flags} -shared -fPIC f.c -o out/libf.so
    gfortran main.f90 -Lout -lf -Wl,-rpath,'$ORIGIN' -o out/main"""
    return check(hetval, folder, {"f.c": definition, "main.f90": CALLER}, commands)


@pytest.mark.parametrize(
    ("parameters", "wrong"),
    [
        ("char *a, int *n, const char *b, int a_length, unsigned long b_length", False),
        ("char *result, long length, int *n", False),
        ("void (*callback)(int), double x[]", False),
        ("char *a, int n, int a_length", True),
        ("int *n, int flag", True),
    ],
)
def test_only_string_lengths_may_arrive_by_value(parameters, wrong, hetval, tmp_path):
    report = fortran_calling(hetval, tmp_path, f"void f_({parameters}) {{}}")
    assert [item["rule"] for item in report["findings"]] == ["fortran-call"] * wrong


def test_a_stripped_routine_is_unchecked(hetval, tmp_path):
    report = fortran_calling(hetval, tmp_path, "void f_(int n) {}", flags="-s")
    assert report["findings"] == []
    assert ("libf.so", "fortran-call") in [(i["subject"], i["what"]) for i in report["unchecked"]]


def test_a_routine_without_a_caller_is_a_warning(hetval, tmp_path):
    command = "gcc -g -shared -fPIC f.c -o out/libf.so"
    (finding,) = check(hetval, tmp_path, {"f.c": "void f_(int n) {}"}, command)["findings"]
    assert (finding["rule"], finding["severity"]) == ("fortran-call", "warning")


@pytest.mark.parametrize(("attribute", "wrong"), [(", value", False), ("", True)])
def test_an_installed_interface_may_pass_by_value(attribute, wrong, hetval, tmp_path):
    source = f"""module m; interface; subroutine f(n); integer{attribute} :: n; end; end interface
    end module
    use m; call f(1); end"""
    commands = """gcc -g -shared -fPIC f.c -o out/libf.so
    gfortran main.f90 -Jout -Lout -lf -Wl,-rpath,'$ORIGIN' -o out/main"""
    report = check(hetval, tmp_path, {"f.c": "void f_(int n) {}", "main.f90": source}, commands)
    assert [item["rule"] for item in report["findings"]] == ["fortran-call"] * wrong


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -no-pie"])
@pytest.mark.parametrize("argument", ["%val(7)", "7"])
def test_a_caller_may_pass_by_value(argument, flags, hetval, tmp_path):
    files = {"f.c": "void f_(int n) { exit(n != 7); }", "main.f90": f"call f({argument}); end"}
    commands = f"""gcc -g -shared -fPIC -include stdlib.h f.c -o out/libf.so
    gfortran {flags} main.f90 -Lout -lf -Wl,-rpath,'$ORIGIN' -o out/main"""
    findings = check(hetval, tmp_path, files, commands)["findings"]
    wrong = toolchain("gnu").run("out/main", tmp_path, check=False).returncode
    assert [item["rule"] for item in findings] == ["fortran-call"] * wrong


def test_openmp_has_its_own_interfaces(hetval, tmp_path):
    source = "use omp_lib; call omp_fulfill_event(0_omp_event_handle_kind); end"
    command = "gfortran -g -fopenmp main.f90 -o out/main"
    assert check(hetval, tmp_path, {"main.f90": source}, command)["findings"] == []


def test_a_routine_that_c_calls_is_left_alone(hetval, tmp_path):
    files = {"f.c": "void f_(int n) {}", "main.c": "void f_(int); int main(void) { f_(1); }"}
    commands = """gcc -g -shared -fPIC f.c -o out/libf.so
    gcc main.c -Lout -lf -Wl,-rpath,'$ORIGIN' -o out/main"""
    assert check(hetval, tmp_path, files, commands)["findings"] == []


@pytest.mark.parametrize("flags", ["-g", "-s"])
def test_a_wrapper_without_types_or_header_is_unchecked(flags, hetval, tmp_path):
    source = '#include <dlfcn.h>\nint cudaFree(void *p) { return !dlsym(p, "cudaFree"); }'
    command = f"gcc {flags} -shared -fPIC t.c -ldl -o out/libtrace.so"
    report = check(hetval, tmp_path, {"t.c": source}, command)
    assert report["findings"] == []
    assert "prototype-drift" in [item["what"] for item in report["unchecked"]]


def test_unrelated_libraries_may_share_a_name(hetval, tmp_path):
    files = {"a.c": "int setup(int n) { return n; }", "b.c": "void setup(void) {}"}
    commands = """echo 'int setup(int);' > out/a.h
    for name in a b; do gcc -g -shared -fPIC $name.c -o out/lib$name.so; done"""
    assert check(hetval, tmp_path, files, commands)["findings"] == []


MIXED = {
    "f.c": "void f_(double x) {}",
    "c.c": "void f_(double); void from_c(void) { f_(1); }",
    "s.f90": "subroutine s()\nprint *, 1\nend\n",
    "t.f90": "subroutine t()\ncall f(1)\nend\n",
}


@pytest.mark.parametrize(
    ("sources", "severity"),
    [
        ("-g c.c s.f90", None),
        ("c.c s.f90", None),
        ("-s c.c s.f90", "warning"),
        ("c.c s.f90 t.f90", "error"),
    ],
)
def test_a_caller_that_holds_both_languages(sources, severity, hetval, tmp_path):
    commands = f"""gcc -g -shared -fPIC f.c -o out/libf.so
    gfortran -shared -fPIC {sources} -Lout -lf -Wl,-rpath,'$ORIGIN' -o out/libuser.so"""
    findings = check(hetval, tmp_path, MIXED, commands)["findings"]
    assert [item["severity"] for item in findings] == [severity] * bool(severity)


@pytest.mark.parametrize(
    ("parameters", "asked", "severity"),
    [
        ("void *p, unsigned long text, long n", '"pool_put"', None),
        ("struct pool *p, char *text, long n", '"pool_put"', "error"),
        ("void *p, char *text, long n", '"pool_put"', "warning"),
        ("void *p, const char *text, int n", '"pool_put"', "error"),
        ("void *p, const char *text, int n", '"plugin_start"', "warning"),
    ],
)
def test_how_a_wrapper_may_spell_its_prototype(parameters, asked, severity, hetval, tmp_path):
    files = {
        "pool.h": "struct pool; int pool_put(struct pool *, const char *, long);",
        "w.c": f"""#include <dlfcn.h>
            struct pool; const char *label = "pool_put";
            int pool_put({parameters}) {{ return !dlsym(0, {asked}); }}""",
    }
    commands = "mv pool.h out; gcc -g -O2 -shared -fPIC w.c -ldl -o out/libw.so"
    findings = check(hetval, tmp_path, files, commands)["findings"]
    assert [item["severity"] for item in findings] == [severity] * bool(severity)


def test_sanitizers_beside_headers(hetval, tmp_path):
    header = "#include <stdio.h>\n#include <signal.h>\n#define DUMP(f) fread(f) + sigaltstack(f)\n"
    commands = """mv z.h out
    for name in asan tsan; do cp -L "$(gcc -print-file-name=lib$name.so)" out; done"""
    report = check(hetval, tmp_path, {"z.h": header}, commands)
    assert "prototype-drift" not in [item["rule"] for item in report["findings"]]


def test_shared_names_cost_no_search_each(hetval, tmp_path):
    source = "#include <dlfcn.h>\nvoid *get(char *n) { return dlsym(0, n); }\n"
    source += "const char pad[4 << 20] = {1};\n"
    names = "".join(f".globl f{n}\n.type f{n},@function\nf{n}: nop\n" for n in range(5000))
    commands = """gcc -c -fPIC a.c -Wa,--noexecstack n.s
    for n in 1 2; do gcc -shared a.o n.o -ldl -o out/liba$n.so; done"""
    started = time.process_time()
    assert check(hetval, tmp_path, {"a.c": source, "n.s": names}, commands)["findings"] == []
    assert time.process_time() - started < 3
