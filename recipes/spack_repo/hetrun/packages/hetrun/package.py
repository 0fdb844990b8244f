# SPDX-License-Identifier: Apache-2.0
from spack.package import *
from spack_repo.hetrun.build_systems.checkout import CheckoutPackage, checkout_source
from spack_repo.hetrun.build_systems.heterogeneous import HeterogeneousPackage


class Hetrun(CheckoutPackage, HeterogeneousPackage):
    """A small task runtime for CPUs, CUDA GPUs and MPI ranks. It infers the dependencies between
    tasks from the buffers that they read and write, and copies a buffer only when it is stale."""

    license("Apache-2.0")

    version("0.2.0")
    checkout_source(__file__)

    sanity_check_is_file = ["bin/hetrun-info", "include/hetrun.h"]

    def test_self_test(self):
        """run the self-test, and compare what hetrun reports with the spec"""
        spec, info = self.spec, self.prefix.bin.join("hetrun-info")
        cuda = spec["cuda"].version.up_to(2) if spec.satisfies("+cuda") else "none"
        compiler = {"gcc": "GNU", "intel-oneapi-compilers": "IntelLLVM"}.get(spec["cxx"].name, "")
        expected = ["self-test passed", f"cuda: +{cuda}", f"compiler: +{compiler}"]
        check_outputs(expected, self.output_of(info, "--self-test"))
        if spec.satisfies("+mpi"):
            check_outputs("passed .* on 2 ranks", self.output_of(info, "--self-test", ranks=2))

    def test_consumer(self):
        """build a C program against the installed CMake package, and run it"""
        check_outputs("2 4 6", self.output_of(self.build_consumer().consumer))

    def test_pkg_config(self):
        """link the same program with pkg-config's flags, and run it"""
        check_outputs("2 4 6", self.output_of(self.build_with_pkg_config()))
