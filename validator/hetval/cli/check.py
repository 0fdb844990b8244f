"""`hetval check`."""

import argparse
import os
from dataclasses import replace
from pathlib import Path

from hetval.cli.targets import add_target_arguments
from hetval.ecosystems.targets import open_target
from hetval.errors import InputError, UnavailableError
from hetval.findings.check import check_target
from hetval.model.report import Report, Unchecked
from hetval.model.target import Claims, Target
from hetval.policy import FILE_NAME, Policy, load_policy

EXAMPLES = (
    "hetval check build/libsolver.so",
    'hetval check "$CONDA_PREFIX"',
    "hetval check solver-1.0-cuda129_h1_0.conda -c ./channel -c conda-forge",
    "hetval check 'hdf5=*=mpi_mpich*'",
    "hetval check libopenblas --platform osx-arm64",
    "hetval check install/ --cuda 12.9 --gpu-arch '80;90' --mpi openmpi",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument(
        "targets",
        nargs="+",
        metavar="TARGET",
        help="a binary, a folder, a conda environment, a Spack prefix, a conda package or a spec",
    )
    add_target_arguments(parser)
    parser.add_argument(
        "--policy",
        type=Path,
        metavar="FILE",
        help=f"promised exports and waivers (default: {FILE_NAME} in or beside the only target, "
        "or else in the working folder)",
    )
    parser.add_argument(
        "--ld-library-path",
        action="store_true",
        help="also search the folders of LD_LIBRARY_PATH, which is otherwise ignored",
    )
    parser.add_argument(
        "--lower-bounds",
        action="store_true",
        help="also resolve a conda package's symbols in the oldest dependencies that it admits",
    )
    claims = parser.add_argument_group("what the binaries are meant to be")
    claims.add_argument("--cuda", metavar="VERSION", help="such as 12.9, or none")
    claims.add_argument("--compiler", type=str.lower, choices=("gcc", "clang", "intel"))
    claims.add_argument("--mpi", type=str.lower, choices=("openmpi", "mpich", "none"))
    claims.add_argument("--gpu-arch", metavar="LIST", help="such as '80;90' or sm_80,compute_90")
    claims.add_argument(
        "--fortran",
        type=str.lower,
        metavar="COMPILER",
        help="that must read its modules, such as 'gfortran 14' or ifx",
    )


def run(args: argparse.Namespace) -> Report:
    """Check each target by itself, and apply the waivers to the whole."""
    policy, report = _policy(args), Report()
    if args.cuda and args.cuda.lower() != "none" and not args.cuda.replace(".", "").isdecimal():
        raise InputError(f"--cuda takes a version, such as 12.9, or none; not {args.cuda!r}")
    # `lib/*.so*` names a library once for each link to it.
    for text in {os.path.realpath(text): text for text in args.targets}.values():
        try:
            with open_target(text, args.channels, args.platform, partial=True) as target:
                part = _insisting(check_target(_with_options(target, args), policy), args)
                if args.lower_bounds:
                    from hetval.ecosystems.conda.lower_bounds import check_lower_bounds

                    part += check_lower_bounds(target, args.channels)
                report += _named(part, target) if args.targets[1:] else part
                report += Report(summary=_summary(target))
        except UnavailableError as error:
            report += Report.of([Unchecked(text, "everything", str(error), required=True)])
    if policy.waivers:
        from hetval.findings.scoped_waivers import waive_for_targets

        report = waive_for_targets(report, policy, args.targets)
    return report + Report(summary=(f"Applied {policy.path}.",) if policy.path else ())


def _policy(args: argparse.Namespace) -> Policy:
    only = Path(args.targets[0] if len(args.targets) == 1 else ".")
    homes = (only.parent if os.path.isfile(only) else only, Path())
    beside = (home / FILE_NAME for home in homes if os.path.isfile(home / FILE_NAME))
    path = args.policy or next(beside, None)
    if path is None:
        return Policy()
    from hetval.rules.catalog import all_rules

    return load_policy(path, all_rules())


def _with_options(target: Target, args: argparse.Namespace) -> Target:
    archs = target.claims.gpu_archs
    if args.gpu_arch:
        from hetval.knowledge.gpus import parse_archs

        archs = parse_archs(args.gpu_arch, bare="real")
    path = os.environ.get("LD_LIBRARY_PATH", "") if args.ld_library_path else ""
    return replace(
        target,
        claims=Claims(
            args.cuda and args.cuda.lower(), args.compiler, args.mpi, archs, args.fortran
        ),
        library_path=tuple(map(os.path.abspath, path.replace(";", ":").split(":"))) if path else (),
    )


def _insisting(report: Report, args: argparse.Namespace) -> Report:
    """A claim on the command line was asked for, so leaving it unchecked is no pass."""
    claims = {
        "cuda": args.cuda,
        "mpi": args.mpi,
        "compiler": args.compiler,
        "GPU architectures": args.gpu_arch,
    }
    gaps = (
        replace(gap, required=True) if claims.get(gap.what) else gap for gap in report.unchecked
    )
    return replace(report, unchecked=tuple(gaps))


def _summary(target: Target) -> tuple[str, ...]:
    package = target.package
    return (f"Checked {package.name} {package.version} {package.build}.",) if package else ()


def _named(report: Report, target: Target) -> Report:
    """With several targets, two may hold a file of one name."""
    findings = (
        item
        if item.subject == target.label
        else replace(item, evidence=(*item.evidence, f"in {target.label}"))
        for item in report.findings
    )
    return replace(report, findings=tuple(findings))
