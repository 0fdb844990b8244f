"""`check --confirm` and `validate` hold the findings against the real loader."""

import sys

import pytest

from hetval.facts.trials import run
from tests.support.project import LEAF_C

HERE = "-Wl,-rpath,'$ORIGIN'"
AT_LOAD = "__attribute__((constructor)) static void start() { %s }"
MODULE = """void *PyModuleDef_Init(), *module[13] = {(void *)1, 0, 0, 0, 0, "_fast"};
void *PyInit__fast() { %s; return PyModuleDef_Init(module); }"""


def confirmed(verdicts):
    return [item["confirmed"] for item in verdicts.outcome.findings()]


def test_only_confirm_runs_anything(shop, verdicts):
    mark = shop.root.parent / "ran"
    shop.library("libx.so", AT_LOAD % f'creat("{mark}", 0600);')
    assert (verdicts(), mark.exists()) == ([], False)
    assert (verdicts(None, "--confirm"), mark.exists()) == ([], True)


def test_a_program_is_bound_and_never_started(shop, verdicts):
    mark = shop.root.parent / "ran"
    shop.library("libx.so", "core() {}")
    shop.program("app", f'main() {{ core(); creat("{mark}", 0600); }}', f"libx.so {HERE}")
    shop.library("libx.so")
    assert verdicts(None, "--confirm") == [("error", "undefined-symbol", "app")]
    assert (confirmed(verdicts), mark.exists()) == ([True], False)


@pytest.mark.parametrize("folder", ["lib", "my lïbs", "a:b"])
def test_each_error_says_whether_it_was_confirmed(folder, shop, verdicts):
    shop.library("../libgone.so")
    shop.library(f"{folder}/liba.so", flags="../libgone.so")
    shop.library(f"{folder}/libb.so", "f() { nowhere(); cudaMalloc(); }")
    shop.library(f"{folder}/libgood.so")
    on_paper = verdicts()
    assert confirmed(verdicts) == [None] * 3
    assert verdicts(None, "--confirm") == on_paper
    assert confirmed(verdicts) == [True] * 3


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("*(volatile int *)0 = 1;", "dies of SIGSEGV"),
        ("abort();", "dies of SIGABRT"),
        ("_exit(3);", "exits with 3"),
        ("_exit(0);", "exits with 0"),
        ("for (;;) pause();", "still at it"),
    ],
)
def test_a_failure_that_no_file_shows(body, words, shop, verdicts, monkeypatch):
    if "pause" in body:
        monkeypatch.setitem(run.SECONDS, "link", 1)
    shop.library("libx.so", AT_LOAD % body)
    shop.library("libuser.so", flags=f"libx.so {HERE}")
    assert [found[:2] for found in verdicts(None, "--confirm")] == [("error", "load-failed")]
    assert words in verdicts.outcome.findings()[0]["message"]
    assert verdicts.outcome.status == 1


def test_a_library_may_want_a_gpu(shop, verdicts, monkeypatch):
    shop.library("libx.so", AT_LOAD % 'write(2, "no CUDA device\\n", 15); _exit(1);')
    for has_gpu, severity in ((False, "warning"), (True, "error")):
        monkeypatch.setattr(run, "has_gpu", lambda answer=has_gpu: answer)
        assert verdicts(None, "--confirm") == [(severity, "load-failed", "libx.so")]


def test_this_shells_search_path_hides_nothing(shop, verdicts, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(shop.library("../site/libcore.so").parent))
    shop.library("libx.so", flags="../site/libcore.so")
    assert verdicts(None, "--confirm") == [("error", "missing-library", "libx.so")]
    assert verdicts(None, "--confirm", "--ld-library-path") == []


def test_a_plugin_is_not_failed_for_lack_of_its_host(shop, verdicts):
    shop.library("lib/app/auth.so", "start() { host_log(); }")
    shop.program("bin/app", "host_log() {} main() { dlopen(0, 2); }", "-rdynamic -ldl")
    assert verdicts(None, "--confirm") == []


def test_an_import_refutes_an_error(shop, verdicts):
    shop.library("mesh/libs/libcore.so", "core() {}")
    shop.library("mesh/_fast.so", MODULE % "core()", "mesh/libs/libcore.so")
    opens = "getattr(__import__('ctypes'), 'CD' + 'LL')(__path__[0] + '/libs/libcore.so')"
    shop.write("mesh/__init__.py", f"{opens}\nfrom . import _fast\n")
    shop.run([sys.executable, "-B", "-c", "import mesh"])
    assert verdicts() == [("error", "missing-library", "mesh/_fast.so")]
    assert verdicts(None, "--confirm") == [("note", "missing-library", "mesh/_fast.so")]
    assert (confirmed(verdicts), verdicts.outcome.status) == ([False], 0)


def test_an_import_disproves_a_guess(shop, verdicts):
    shop.library("mesh/libs/libcore.so", "core() {}")
    shop.library("mesh/_fast.so", MODULE % "core()", "mesh/libs/libcore.so")
    shop.write("mesh/__init__.py", "import ctypes\nctypes.CDLL(None)\nfrom . import _fast\n")
    assert verdicts() == [("warning", "missing-library", "mesh/_fast.so")]
    assert verdicts(None, "--confirm") == [("error", "missing-library", "mesh/_fast.so")]
    assert confirmed(verdicts) == [True]


@pytest.mark.parametrize("body", ["return 0", "abort()"])
def test_an_extension_that_loads_and_cannot_start(body, shop, verdicts):
    shop.library("_fast.so", MODULE % body)
    assert verdicts() == []
    assert verdicts(None, "--confirm") == [("error", "load-failed", "_fast.so")]


def test_what_cannot_be_tried_is_no_pass(shop, verdicts):
    shop.library("_fast.cpython-399-x86_64-linux-gnu.so", MODULE % "0")
    assert (verdicts(), verdicts.outcome.status) == ([], 0)
    assert (verdicts(None, "--confirm"), verdicts.outcome.status) == ([], 3)


def test_validate_loads_each_library(project):
    project.mpis("nompi")
    project.edit(LEAF_C, "int leaf", AT_LOAD % "__builtin_abort();" + " int leaf")
    result = project.validate("--select", "package=leaf")
    assert [(item["rule"], item["confirmed"]) for item in result.findings()] == [
        ("load-failed", True)
    ]
    assert result.status == 1


@pytest.mark.parametrize(
    "source",
    [AT_LOAD % "dup2(2, 1);", AT_LOAD % 'if (system("true")) abort();', "open() { return -1; }"],
)
def test_a_library_may_disturb_the_program_that_tries_it(source, shop, verdicts):
    shop.library("libx.so", source)
    assert (verdicts(None, "--confirm"), verdicts.outcome.status) == ([], 0)


def test_a_private_library_is_tried_too(shop, verdicts):
    shop.library("lib/app/libx.so", AT_LOAD % "abort();")
    assert verdicts(None, "--confirm") == [("warning", "load-failed", "lib/app/libx.so")]
    shop.program("app", flags=f"lib/app/libx.so {HERE}/lib/app")
    assert verdicts(None, "--confirm") == [("error", "load-failed", "lib/app/libx.so")]


def test_an_extension_is_imported_through_its_wrapper(shop, verdicts):
    shop.library("libs/libcore.so", "core() {}")
    shop.library("_fast.so", MODULE % "core()", "libs/libcore.so")
    opens = "ctypes.CDLL(__file__.replace('fast.py', 'libs/libcore.so'))"
    shop.write("fast.py", f"import ctypes\n{opens}\nimport _fast\n")
    assert verdicts(None, "--confirm") == [("note", "missing-library", "_fast.so")]


def test_another_processors_library_is_not_tried(shop, verdicts):
    data = shop.library("libx.so", flags="-nostdlib").read_bytes()
    shop.write("libx.so", data[:18] + b"\x15" + data[19:])
    assert (verdicts(None, "--confirm"), verdicts.outcome.status) == ([], 3)
