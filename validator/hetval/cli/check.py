"""`hetval check`."""

import argparse
from pathlib import Path

from hetval.cli.targets import add_target_arguments
from hetval.policy import FILE_NAME

EXAMPLES = (
    "hetval check build/libsolver.so",
    'hetval check "$CONDA_PREFIX"',
    "hetval check solver-1.0-cuda129_h1_0.conda -c ./channel -c conda-forge",
    "hetval check build_artifacts",
    "hetval check 'hdf5=*=mpi_mpich*'",
    "hetval check dist/solver-1.0-cp312-cp312-manylinux_2_28_x86_64.whl",
    "hetval check 'pypi:cupy-cuda13x[ctk]' --lower-bounds",
    "hetval check .venv",
    "hetval check 'spack:hdf5+mpi'",
    "hetval check /opt/spack/opt/spack",
    "hetval check install/ --confirm",
    "hetval check install/ --on here --on gpu=a100,driver=535.104.05,cpu=zen2,glibc=2.28",
    "hetval check libopenblas --platform osx-arm64",
    "hetval check install/ --cuda 12.9 --gpu-arch '80;90' --mpi openmpi",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument(
        "operands",
        nargs="+",
        metavar="TARGET",
        help="a binary, a folder, a conda environment, a conda package, a folder of packages or a "
        "conda spec; a wheel, pypi:REQUIREMENT or a virtual environment; "
        "spack:SPEC, spack:/HASH, or a Spack prefix, environment, spack.lock, view, "
        "store or build cache",
    )
    add_target_arguments(parser)
    parser.add_argument(
        "--policy",
        type=Path,
        metavar="FILE",
        help=f"promised exports and machines, and waivers (default: {FILE_NAME} in or beside the "
        "only target, or else in the working folder)",
    )
    parser.add_argument(
        "--ld-library-path",
        action="store_true",
        help="also search the folders of LD_LIBRARY_PATH, which is otherwise ignored",
    )
    parser.add_argument(
        "--lower-bounds",
        action="store_true",
        help="also resolve a package's symbols in the oldest dependencies that it admits",
    )
    parser.add_argument(
        "--confirm",
        action="store_true",
        help="also load each public library and import each extension, which runs their code",
    )
    parser.add_argument(
        "--on",
        action="append",
        default=[],
        metavar="MACHINE",
        help="will it run there? here, a file from `hetval machine`, or pairs such as "
        "gpu=h100,driver=535.104.05,cpu=zen2,glibc=2.28,page-size=64k; repeatable",
    )
    claims = parser.add_argument_group("what the binaries are meant to be")
    claims.add_argument("--cuda", metavar="VERSION", help="such as 12.9, or none")
    claims.add_argument("--compiler", type=str.lower, choices=("gcc", "clang", "intel"))
    claims.add_argument("--mpi", type=str.lower, choices=("openmpi", "mpich", "none"))
    claims.add_argument(
        "--gpu-arch", metavar="LIST", help="such as '80;90', sm_80,compute_90 or gfx90a"
    )
    claims.add_argument(
        "--fortran",
        type=str.lower,
        metavar="COMPILER",
        help="that must read its modules, such as 'gfortran 14' or ifx",
    )
