"""hetrun: its scheduling under the sanitizers, its messages, and what it installs."""

import platform
import re

import pytest

from tests.native.builds import PROGRAMS, RECIPES
from tests.support.toolchains import toolchain

SOURCE = RECIPES / "hetrun" / "src"


@pytest.mark.parametrize("sanitizer", ["thread", "address,undefined"])
def test_runtime_under_sanitizer(sanitizer, tmp_path):
    tools = toolchain("gnu")
    files = [SOURCE / "lib" / f"{name}.cpp" for name in ("api", "runtime", "workers")]
    files += [SOURCE / "lib/network_none.cpp", PROGRAMS / "runtime_checks.cpp"]
    (tmp_path / "all.cpp").write_text("".join(f'#include "{file}"\n' for file in files))
    facts = ["VERSION", "COMPILER", "CUDA_VERSION", "CUDA_ARCHITECTURES"]
    flags = [f'-DHETRUN_{fact}=""' for fact in facts] + [f"-I{SOURCE}/include", f"-I{SOURCE}/lib"]
    flags += [f"-fsanitize={sanitizer}", "-fno-sanitize-recover=all", "-g1", "-pthread"]
    tools.run(["g++", "all.cpp", *flags, "-o", "checks"], tmp_path)

    # ThreadSanitizer cannot place its memory under the widest address randomisation.
    fixed_addresses = ["setarch", platform.machine(), "-R"]
    if tools.run([*fixed_addresses, "true"], check=False).returncode != 0:
        fixed_addresses = []
    settings = dict.fromkeys(["ASAN_OPTIONS", "TSAN_OPTIONS"], "allocator_may_return_null=1")
    for group in ("graphs", "copies", "parallel", "errors"):
        output = tools.run([*fixed_addresses, "./checks", group], tmp_path, env=settings).stdout
        assert output.endswith(f"{group} passed\n")


def test_messages(full, tmp_path):
    source = PROGRAMS / "message_checks.cpp"
    program = full.compile("mpicxx", source, package="hetrun", folder=tmp_path)
    assert full.run(["mpiexec", "-n", "3", program]).count("passed") == 3


def test_self_test_across_ranks(full):
    assert re.search(
        "self-test passed on the .PU, on 3 ranks", full.run("mpiexec -n 3 hetrun-info --self-test")
    )


def test_cuda_build_without_a_gpu_says_so(full):
    output = full.run("CUDA_VISIBLE_DEVICES= hetrun-info --self-test")
    assert re.search(r"^cuda: +1\d\.\d$", output, re.M)
    assert re.search(r"^architectures: 7\d", output, re.M)
    assert re.search(r"^mpi: +(Open MPI|MPICH) \d", output, re.M)
    assert re.search(r"^devices: +no GPU: \w", output, re.M)
    assert "self-test passed on the CPU, on 1 rank\n" in output


@pytest.mark.parametrize("name", ["hetrun", "hetsolve"])
def test_every_build_exports_the_header_and_nothing_else(name, full, sanitized):
    header = (full.prefix / "include" / f"{name}.h").read_text()
    expected = set(re.findall(rf"^{name.upper()}_API [^(]*?(\w+)\(", header, re.M))
    if name == "hetsolve":
        expected |= {"hetsolve_f77_", "hetsolve_f77__", "HETSOLVE_F77", "HETSOLVE_F77_"}
    for install in (full, sanitized):
        library = install.prefix / "lib" / f"lib{name}.so"
        symbols = install.run(["nm", "-D", "--defined-only", library])
        assert set(re.findall(r" [^A] (\w+)", symbols)) == expected
        assert f"soname: [lib{name}.so.0]" in install.run(["readelf", "-d", library])
        assert (install.prefix / "include" / f"{name}.h").read_text() == header


@pytest.mark.parametrize("name", ["hetrun", "hetsolve"])
def test_header_is_plain_c(name):
    header = RECIPES / name / "src/include" / f"{name}.h"
    strict = ["gcc", "-std=c89", "-pedantic", "-Wall", "-Wextra", "-fsyntax-only", "-xc", header]
    assert toolchain("gnu").run(strict).stdout == ""
    assert re.findall(r"#include <(.*)>", header.read_text()) in (["stdint.h"], ["stddef.h"])
