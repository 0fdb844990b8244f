"""Add this repository's recipes to your Spack, and let `%intel` mean icx where icc is absent.

Run it as `spack python recipes/spack_config/setup.py`, after `spack compiler find`. It says what it
changes in your configuration.
"""

import glob
import os
import re
import shutil

import spack
import spack.config
import spack.repo

HERE = os.path.dirname(os.path.abspath(__file__))
REPOSITORY = os.path.join(os.path.dirname(HERE), "spack_repo", "hetrun")
ONEAPI, ICC = "intel-oneapi-compilers", "intel-oneapi-compilers-classic"


def add(section, name, value):
    """Add one entry to the scope that `spack config add` would change."""
    scope = spack.config.default_modify_scope(section)
    spack.config.set(f"{section}:{name}", value, scope=scope)
    return spack.config.CONFIG.get_config_filename(scope, section)


def add_repository():
    """Register the recipes, unless a repository of their name is there."""
    known = {repo.namespace: repo.root for repo in spack.repo.PATH.repos}
    known = known.get("hetrun") or spack.config.get("repos:hetrun")
    if known:
        return f"Kept your repository `hetrun`: {known}"
    return f"Added the repository `hetrun` to {add('repos', 'hetrun', REPOSITORY)}"


def add_toolchain():
    """Map `%intel` to Intel's compilers, where that works and takes nothing from the user."""
    shipped = spack.config.DirectoryConfigScope("hetrun", HERE).get_section("toolchains")
    whole = shipped["toolchains"][ICC]
    without_ifx = [entry for entry in whole if entry["when"] != "%fortran"]
    if spack.spack_version_info[:2] < (1, 2):
        return f"Spack {spack.spack_version} can't redefine %intel: write %oneapi for icx"
    if spack.config.get("toolchains").get(ICC, whole) not in (whole, without_ifx):
        return f"Kept your toolchain `{ICC}`, which defines %intel"
    if spack.config.get(f"packages:{ICC}:externals") or shutil.which("icc"):
        return "Found icc, so %intel still means icc (CUDA 12 only): write %oneapi for icx"
    if has_ifx():
        return f"%intel now means icx, icpx and ifx: see {add('toolchains', ICC, whole)}"
    return (
        f"%intel now means icx and icpx: see {add('toolchains', ICC, without_ifx)}\n"
        "Warning: no ifx lies beside icx, so under %intel every package's Fortran goes to another "
        "compiler, such as gfortran. Install ifx, run `spack compiler find`, and run this again"
    )


def has_ifx():
    """One spec has one version of oneAPI. Without an external, Spack installs it, with ifx."""
    externals = spack.config.get(f"packages:{ONEAPI}:externals") or ()
    compilers = [item.get("extra_attributes", {}).get("compilers", {}) for item in externals]
    return not externals or any(found.get("c") and found.get("fortran") for found in compilers)


def turn_off_envmods():
    """Spack sources oneAPI's vars.sh for each build, and some copies, as conda's, have none."""
    for scope in spack.config.CONFIG.writable_scopes:
        path = f"packages:{ONEAPI}:externals"
        externals = spack.config.get(path, scope=scope.name) or []
        for item in externals:
            scripts = glob.glob(os.path.join(item.get("prefix", ""), "compiler/*/env/vars.sh"))
            if "prefix" in item and not scripts and "envmods" not in item["spec"]:
                item["spec"] = re.sub(r"^[^\s%^]+", r"\g<0> ~envmods", item["spec"])
                spack.config.set(path, externals, scope=scope.name)
                yield f"{item['prefix']} has no vars.sh, so it is now `{item['spec']}`"


if __name__ == "__main__":
    print(add_repository(), *turn_off_envmods(), add_toolchain(), sep="\n")
