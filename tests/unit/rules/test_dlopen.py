"""What stops a load though every name is there. The real loader says what is true."""

import pytest

HERE = "-Wl,-rpath,'$ORIGIN'"
OPENER = "void *dlopen(); int main(int n, char **v) { return !dlopen(v[1], 2); }"
TLS = "__thread char %s[%d] __attribute__((aligned(%d))); char *use_%s() { return %s; }"
FIXED_OFFSET = "-ftls-model=initial-exec"


def tls(size, name="a", alignment=8):
    return TLS % (name, size, alignment, name, name)


def opens(shop, name):
    shop.program("../host", OPENER, "-ldl")
    return shop.run(["../host", f"./{name}"], check=False).returncode == 0


@pytest.mark.parametrize(
    ("size", "alignment", "fits"),
    [(1024, 8, True), (1600, 8, True), (1800, 8, False), (8, 4096, False)],
)
def test_static_tls_is_an_error_only_if_it_does_not_fit(size, alignment, fits, shop, verdicts):
    shop.library("fast.so", tls(size, alignment=alignment), FIXED_OFFSET)
    assert opens(shop, "fast.so") == fits
    assert verdicts() == ([] if fits else [("error", "cannot-dlopen", "fast.so")])


def test_static_tls_adds_up_over_what_comes_in(shop, verdicts):
    shop.library("libone.so", tls(1000, "one"), FIXED_OFFSET)
    shop.library("libtwo.so", tls(1000, "two"))
    shop.library("fast.so", flags=f"libone.so libtwo.so {HERE}")
    assert (opens(shop, "fast.so"), verdicts()) == (True, [])
    source = "extern __thread char two[]; char *f() { return two; }"
    shop.library("fast.so", source, f"{FIXED_OFFSET} libone.so libtwo.so {HERE}")
    assert (opens(shop, "fast.so"), verdicts()) == (False, [("error", "cannot-dlopen", "fast.so")])


def test_a_library_that_the_host_links_is_not_opened(shop, verdicts):
    shop.library("libcore.so", flags="-Wl,-z,nodlopen")
    shop.library("fast.so", flags=f"libcore.so {HERE}")
    assert not opens(shop, "fast.so")
    assert ("error", "cannot-dlopen", "fast.so") in verdicts()
    shop.program("app", OPENER, f"libcore.so -ldl {HERE}")
    shop.run("./app ./fast.so")
    assert verdicts() == [("warning", "cannot-dlopen", "libcore.so")]


def test_an_executable_stack_depends_on_the_users_glibc(shop, verdicts):
    shop.library("fast.so", flags="-Wl,-z,execstack")
    assert verdicts() == [("warning", "cannot-dlopen", "fast.so")]


def test_a_link_to_another_packages_library_is_a_warning(shop, verdicts):
    shop.library("libother.so")
    (shop.root / "libmesh.so").symlink_to("libmesh.so.1")
    (shop.root / "libcuda.so").symlink_to("/nowhere/libcuda.so.1")
    assert verdicts() == [("warning", "dangling-link", "libmesh.so")]
    shop.library("libmesh.so.2")
    assert verdicts() == [("error", "dangling-link", "libmesh.so")]


def test_a_library_of_thread_local_data_is_no_debug_file(shop, verdicts):
    shop.library("libdata.so", "__thread char a[2000];", "-nostdlib")
    shop.program("app", flags=f"libdata.so {HERE}")
    shop.run("./app")
    assert (verdicts(), verdicts.outcome.json["binaries"]) == ([], 2)


def test_each_program_that_a_missing_library_stops_is_named(shop, verdicts):
    shop.library("libleaf.so")
    shop.library("sub/libmid.so", flags="libleaf.so")
    shop.program("good", flags=f"libleaf.so sub/libmid.so {HERE} {HERE}/sub")
    for name in ("bad", "worse"):
        shop.program(name, flags=f"sub/libmid.so {HERE}/sub")
    assert verdicts() == [("error", "missing-library", "bad")]
    assert "also in worse" in verdicts.outcome.findings()[0]["evidence"]


def test_a_library_needs_a_file_of_its_soname(shop, verdicts):
    shop.library("lib/libx.so.1").rename(shop.root / "lib/libx.so.1.0")
    assert verdicts() == [("warning", "dangling-link", "lib/libx.so.1.0")]
    link = shop.write("lib/libx.so.1", "libx.so.1.0")  # what a zip file makes of a link
    assert verdicts() == [("warning", "dangling-link", "lib/libx.so.1.0")]
    link.unlink()
    link.symlink_to("libx.so.1.0")
    assert verdicts() == []


def test_a_copy_that_is_set_aside_needs_no_link(shop, verdicts):
    shop.library("lib/libx.so").rename(shop.root / "lib/libx.so.bak")
    assert verdicts() == []


def test_a_folders_name_does_not_silence_a_dangling_link(shop, verdicts):
    shop.library("fixtures/libx.so.2")
    (shop.root / "fixtures/libx.so").symlink_to("libx.so.1")
    shop.library("libother.so")
    assert verdicts() == [("warning", "dangling-link", "fixtures/libx.so")]


def test_an_extension_under_another_name(shop, verdicts):
    shop.library("_new.abi3.so", "PyInit__old() {}")
    assert verdicts() == [("warning", "cannot-dlopen", "_new.abi3.so")]
    assert verdicts(None, "--confirm") == [("error", "cannot-dlopen", "_new.abi3.so")]


def test_a_numbered_library_beside_a_host_may_still_be_linked(shop, verdicts):
    shop.program("bin/app", OPENER, "-ldl")
    shop.library("lib/app/libcore.so.2", flags="-Wl,-z,nodlopen")
    assert verdicts() == [("warning", "cannot-dlopen", "lib/app/libcore.so.2")]
