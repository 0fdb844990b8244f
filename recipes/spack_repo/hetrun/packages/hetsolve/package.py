# SPDX-License-Identifier: Apache-2.0
from spack.package import *
from spack_repo.hetrun.build_systems.checkout import CheckoutPackage, checkout_source
from spack_repo.hetrun.build_systems.heterogeneous import HeterogeneousPackage


class Hetsolve(CheckoutPackage, HeterogeneousPackage):
    """A sparse iterative solver on the hetrun task runtime, for C and Fortran programs."""

    license("Apache-2.0")

    version("0.2.0")
    checkout_source(__file__)

    variant("fortran", default=True, description="Build the Fortran module")

    depends_on("fortran", type="build", when="+fortran")

    depends_on("zlib-api")
    depends_on("hetrun@0.2")
    for _flag in ("+cuda", "~cuda", "+mpi", "~mpi"):
        depends_on(f"hetrun{_flag}", when=_flag)
    for _arch in ("none", *HeterogeneousPackage.cuda_arch_values):
        depends_on(f"hetrun cuda_arch={_arch}", when=f"+cuda cuda_arch={_arch}")
    # With gfortran or nvcc's g++ in this spec too, Spack would as soon build hetrun with GCC.
    depends_on("hetrun %c,cxx=intel-oneapi-compilers", when="%cxx=intel-oneapi-compilers")

    sanity_check_is_file = ["bin/hetsolve", "include/hetsolve.h"]

    def cmake_args(self):
        return [*super().cmake_args(), self.define_from_variant("HETSOLVE_FORTRAN", "fortran")]

    def test_command(self):
        """solve a system with the hetsolve command, on two ranks with +mpi"""
        ranks = 2 if self.spec.satisfies("+mpi") else 1
        files = [self.consumer.join("A.mtx"), "--rhs", self.consumer.join("b.mtx")]
        command = [self.prefix.bin.hetsolve, *files, "--tol", "1e-12", "--out", "x.mtx"]
        check_outputs(f"ranks: +{ranks}", self.output_of(*command, ranks=ranks))
        with open("x.mtx", encoding="utf-8") as file:
            solution = [round(float(value), 6) for value in file.read().split()[-3:]]
        assert solution == [1, 2, 3], f"wrong solution: {solution}"

    def test_consumers(self):
        """build C, C++ and Fortran programs against the installed package, and run them"""
        if not self.spec.satisfies("+fortran"):
            raise SkipTest("the CMake project needs a Fortran compiler")
        folder = self.build_consumer()
        for program in (folder.c, folder.cxx, folder.fortran):
            check_outputs("1.000000 2.000000 3.000000", self.output_of(program))

    def test_pkg_config(self):
        """link a C program with pkg-config's flags, and run it"""
        check_outputs("1.000000 2.000000 3.000000", self.output_of(self.build_with_pkg_config()))
