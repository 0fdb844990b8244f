"""What hetrun and hetsolve share: CUDA beside any C++ compiler, MPI, and consumer tests."""

from spack.package import (
    EnvironmentModifications,
    Executable,
    Prefix,
    SkipTest,
    cache_extra_test_sources,
    conflicts,
    depends_on,
    run_after,
    variant,
    when,
    which,
)
from spack_repo.builtin.build_systems.cmake import CMakePackage
from spack_repo.builtin.build_systems.cuda import CudaPackage

# Keep a test's MPI ranks on this machine, and let them run in a small container.
ONE_MACHINE = {
    "OMPI_MCA_btl": "self,sm",
    "OMPI_MCA_pml": "ob1",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "UCX_TLS": "self,sm",
    "HYDRA_IFACE": "lo",
    "FI_PROVIDER": "shm",
}
# For each of Spack's languages: CMake's name, the compiler's attribute, and the spec's flags.
LANGUAGES = {
    "c": ("C", "cc", "cflags"),
    "cxx": ("CXX", "cxx", "cxxflags"),
    "fortran": ("Fortran", "fortran", "fflags"),
}


class HeterogeneousPackage(CMakePackage, CudaPackage):
    """A CMake package with the options NAME_CUDA and NAME_MPI, and a `consumer` test project."""

    variant("mpi", default=False, description="Run on several MPI ranks")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.24:", type="build")
    depends_on("mpi@3:", when="+mpi")

    with when("+cuda"):
        depends_on("cuda@12:")
        # nvcc refuses icpx as its host compiler, so the kernels go to g++. As a direct
        # dependency, that GCC is held to CudaPackage's limits and recorded in the spec.
        depends_on("gcc", type="build", when="%cxx=intel-oneapi-compilers")

    for _arch in CudaPackage.cuda_arch_values:
        if int(_arch.rstrip("af")) < 50:
            conflicts(f"cuda_arch={_arch}", msg="CUDA 12 is needed, and it starts at cuda_arch=50")
    conflicts("platform=darwin", msg="the export list is a GNU linker script")
    conflicts("platform=windows", msg="the export list is a GNU linker script")
    conflicts("%cxx=gcc@:8", msg="C++17 is needed, which takes GCC 9 or later")

    def setup_build_environment(self, env: EnvironmentModifications) -> None:
        # The cuda package sets CUDAHOSTCXX to the C++ compiler, and that overrides CMake's option.
        if self.spec.satisfies("+cuda %cxx=intel-oneapi-compilers"):
            env.set("CUDAHOSTCXX", self.spec.dependencies("gcc")[0].package.cxx)

    @property
    def cuda_architectures(self) -> list:
        """Machine code for each architecture, and PTX for the newest, which later GPUs compile."""
        archs = list(self.spec.variants["cuda_arch"].value)
        if archs == ["none"]:
            archs = ["75" if self.spec.satisfies("^cuda@13:") else "70", "80", "90"]
        *older, newest = sorted(archs, key=lambda arch: int(arch.rstrip("af")))
        return [*(f"{arch}-real" for arch in older), newest]

    def cmake_args(self) -> list:
        args = [
            self.define_from_variant(f"{self.name.upper()}_CUDA", "cuda"),
            self.define_from_variant(f"{self.name.upper()}_MPI", "mpi"),
        ]
        if self.spec.satisfies("+cuda"):
            args.append(self.define("CMAKE_CUDA_ARCHITECTURES", self.cuda_architectures))
            args.append(self.define("CMAKE_CUDA_COMPILER", self.spec["cuda"].prefix.bin.nvcc))
        if self.spec.satisfies("+mpi"):
            args.append(self.define("MPI_HOME", self.spec["mpi"].prefix))
        return args

    @run_after("install")
    def keep_consumer(self) -> None:
        """Install the consumer project for `spack test run`."""
        cache_extra_test_sources(self, ["consumer"])

    @property
    def consumer(self) -> Prefix:
        """The consumer project's source, during a test."""
        return self.test_suite.current_test_cache_dir.consumer

    def build_consumer(self) -> Prefix:
        """Build the consumer project against the installed package; return its build folder."""
        prefixes = [node.prefix for node in self.spec.traverse(deptype=("link", "run"))]
        # Outside a build no wrapper adds the compiler's own libraries, which ifx's programs need.
        linked = self.spec.dependencies(deptype="link")
        runtimes = [x.prefix.lib for x in linked if "runtime" in getattr(x.package, "tags", ())]
        options = [
            self.define("CMAKE_PREFIX_PATH", prefixes),
            self.define("CMAKE_BUILD_RPATH", runtimes),
            self.define("CMAKE_MAKE_PROGRAM", self.spec["gmake"].prefix.bin.make),
            self.define("CMAKE_EXE_LINKER_FLAGS", " ".join(self.spec.compiler_flags["ldflags"])),
        ]
        for virtual, (language, program, flags) in LANGUAGES.items():
            for compiler in self.spec.dependencies(virtuals=[virtual]):
                path, words = getattr(compiler.package, program), self.spec.compiler_flags[flags]
                options.append(self.define(f"CMAKE_{language}_COMPILER", path))
                options.append(self.define(f"CMAKE_{language}_FLAGS", " ".join(words)))
        cmake = Executable(self.spec["cmake"].prefix.bin.cmake)
        cmake("-S", self.consumer, "-B", "build", "--no-warn-unused-cli", *options)
        cmake("--build", "build")
        return Prefix("build")

    def build_with_pkg_config(self) -> str:
        """Compile consumer.c with no flag of the package's but those that pkg-config prints."""
        if not (pkg_config := which("pkg-config")):
            raise SkipTest("pkg-config is not on PATH")
        folders = [self.prefix.join(lib).pkgconfig for lib in ("lib", "lib64")]
        path = {"PKG_CONFIG_PATH": ":".join(folders)}
        flags = pkg_config("--cflags", "--libs", self.name, output=str, extra_env=path).split()
        flags += [*self.spec.compiler_flags["cflags"], *self.spec.compiler_flags["ldflags"]]
        compiler = Executable(self.spec["c"].package.cc)
        compiler(self.consumer.join("consumer.c"), *flags, "-o", "with-pkg-config")
        return "./with-pkg-config"

    def output_of(self, *command: str, ranks: int = 1) -> str:
        """Run a command, under mpiexec for several ranks, and return what it printed."""
        if ranks > 1:
            command = (self.spec["mpi"].prefix.bin.mpiexec, "-n", str(ranks), *command)
        program = Executable(command[0])
        return program(*command[1:], output=str.split, extra_env=ONE_MACHINE, timeout=300)
