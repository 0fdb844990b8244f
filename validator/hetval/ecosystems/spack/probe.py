"""Questions for Spack's own Python: `spack python probe.py QUESTION REQUEST.json`.

This file runs in Spack's interpreter, which may be Python 3.7 and has no hetval.
"""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import re
import shutil
import sys
from pathlib import Path
from typing import Any

import spack
import spack.bootstrap
import spack.caches
import spack.cmd
import spack.compilers.config
import spack.concretize
import spack.config
import spack.deptypes
import spack.environment.environment
import spack.environment.list
import spack.error
import spack.repo
import spack.spec
import spack.url_buildcache
import spack.util.gpg

LANGUAGES = ("cxx", "c", "fortran")
SOLVER_SECTIONS = ("packages", "concretizer", "toolchains", "config:deprecated")
_IMPORTED = re.compile(r"(?:\bpackages\.|\bfrom \.\.|\bspack\.pkg\.\w+\.)(\w+)")


def list_roots(request: dict[str, Any]) -> None:
    """Write the environment's abstract roots, and the configuration that decides their solution."""
    # An active environment would write beside spack.yaml, so its lists are expanded here.
    manifest = spack.environment.environment.EnvironmentManifestFile(request["folder"])
    entries = manifest["spack"].get("specs", [])
    parser = spack.environment.list.SpecListParser()
    parser.parse_definitions(data=spack.config.get("definitions", []))
    listed = parser.parse_user_specs(name="specs", yaml_list=_unacross_variants(entries))
    roots = [spack.cmd.parse_specs(str(spec))[0] for spec in listed]  # expands toolchains
    answer = {
        "spack": spack.get_version(),
        "host": str(spack.spec.Spec.default_arch().architecture),
        "config": {section: spack.config.get(section) for section in SOLVER_SECTIONS},
        "repos": {repo.namespace: repo.root for repo in spack.repo.PATH.repos},
        "pinned": {repo.namespace: _pin(repo.namespace) for repo in spack.repo.PATH.repos},
        "providers": _own_providers(roots),
        "sources": [path for repo in _own_repos() for path in sorted(_shared_files(repo))],
        "develop": list(spack.config.get("develop") or ()),
        "autopush": {
            name: {key: value for key, value in mirror.items() if key in ("url", "fetch")}
            for name, mirror in spack.config.get("mirrors").items()
            if isinstance(mirror, dict) and mirror.get("autopush")
        },
        "roots": [_describe(spec, request["tools"]) for spec in roots],
        "plain": {
            text: _describe(spack.spec.Spec(text), request["tools"])
            for name in {spec.name for spec in roots}
            for text in _plain_specs(name)
        },
    }
    _write(request["answer"], answer)


def _own_repos() -> list[Any]:
    return [repo for repo in spack.repo.PATH.repos if repo.namespace != "builtin"]


def _own_providers(roots: list[Any]) -> dict[str, list[str]]:
    """Those that each root may use. No recipe names a provider, so only this shows one's loss."""
    indexes = (repo.provider_index.providers for repo in _own_repos())
    specs = (one for index in indexes for by_spec in index.values() for one in by_spec.values())
    own = {spec.name for same in specs for spec in same}
    return {str(root): sorted(own and own & _reachable(root)[0]) for root in roots}


def _plain_specs(name: str) -> list[str]:
    has_cuda = "cuda" in spack.repo.PATH.get_pkg_class(name).variant_names()
    return [name, f"{name}+cuda"] if has_cuda else [name]


def reach(request: dict[str, Any]) -> None:
    """Write the packages that each spec's solution may hold, and where their recipes can lie."""
    named = spack.environment.environment.EnvironmentManifestFile(request["folder"])
    named = named["spack"].get("repos") or {}
    repos = [
        repo
        for repo in spack.repo.PATH.repos
        if (repo.namespace != "builtin" or "builtin" in named) and not _pin(repo.namespace)
    ]
    answer = {}
    for text in request["specs"]:
        names = [name for name in _reachable(spack.spec.Spec(text))[0] if name]
        # A package that a repository lacks may have been there, and hidden that of a later one.
        folders = {repo.dirname_for_package_name(name) for name in names for repo in repos}
        answer[text] = sorted(folders.union(*(_inherited(name, repos) for name in names)))
    shared = sorted(path for repo in repos for path in _shared_files(repo))
    _write(request["answer"], {text: found + shared for text, found in answer.items()})


def _shared_files(repo: Any) -> set[str]:
    """What any of a repository's recipes may import."""
    modules = [f for depth in ("*.py", "*/*.py") for f in Path(repo.root).glob(depth)]
    names = {file.relative_to(repo.root).parts[0] for file in modules} - {repo.subdirectory}
    return {os.path.join(repo.root, name) for name in {*names, "repo.yaml", "build_systems"}}


def _pin(namespace: str) -> str:
    """The commit or tag, if the configuration fixes the repository's contents by one."""
    entry = spack.config.get("repos").get(namespace)
    return str(entry.get("commit") or entry.get("tag") or "") if isinstance(entry, dict) else ""


def _inherited(name: str, repos: list[Any]) -> set[str]:
    """The folders of the recipes that a package's class derives from, or that those import."""
    if not spack.repo.PATH.exists(name):
        return set()
    bases = spack.repo.PATH.get_pkg_class(name).__mro__
    files = (getattr(sys.modules.get(base.__module__), "__file__", None) or "" for base in bases)
    roots = tuple(os.path.join(repo.root, "") for repo in repos)
    recipes = [Path(file) for file in files if file.startswith(roots)]
    for recipe in recipes:
        names = _IMPORTED.findall(recipe.read_text("utf-8", "replace"))
        named = {Path(repo.packages_path, one, "package.py") for one in names for repo in repos}
        recipes += [file for file in named.difference(recipes) if file.is_file()]
    return {str(recipe.parent) for recipe in recipes}


def _unacross_variants(entries: list[Any]) -> list[Any]:
    """Spack 1.2's groups of specs as one list."""
    groups = [entry for entry in entries if isinstance(entry, dict) and "group" in entry]
    if any("override" in group for group in groups):
        raise spack.error.SpackError("hetval doesn't apply a group's `override:`")
    plain = [entry for entry in entries if entry not in groups]
    return plain + [entry for group in groups for entry in group.get("specs", ())]


def _describe(spec: Any, tools: list[str]) -> dict[str, Any]:
    package = spack.repo.PATH.get_pkg_class(spec.name)
    likely = spack.spec.Spec(spec.format("{name}{@versions}{variants}"))
    for name in set(package.variant_names()) - set(spec.variants):
        default = package.variant_definitions(name)[-1][1].default
        if isinstance(default, bool):
            likely.constrain(("+" if default else "~") + name)
    versions = [version for version in package.versions if version.satisfies(spec.versions)]
    released = [version for version in versions if not version.isdevelop()]
    named = {node.name: node for node in spec.traverse(root=False)}
    compilers = spack.compilers.config.supported_compilers()
    edges = [edge for edge in spec.edges_to_dependencies() if edge.direct]
    edges.sort(key=lambda edge: [language not in edge.virtuals for language in LANGUAGES[:2]])
    return {
        "spec": str(spec),
        "name": spec.name,
        "version": str(max(released or versions or [spec.versions])),
        "file": spack.repo.PATH.filename_for_package_name(spec.name),
        "stated": {name: variant.value for name, variant in spec.variants.items()},
        "enabled": sorted(name for name, item in likely.variants.items() if item.value is True),
        "depends": sorted(
            {
                name
                for when, on in package.dependencies.items()
                if _may_hold(when, likely, package)
                for name in on
            }
        ),
        "pins": {name: str(node.versions) for name, node in named.items()},
        "compiler": next((edge.spec.name for edge in edges if edge.spec.name in compilers), ""),
        "mpi": next((name for name in named if name in _providers("mpi")), ""),
        "tools": {name: _tool(name, named.get(name)) for name in tools},
    }


def _tool(name: str, node: Any) -> dict[str, Any]:
    """The versions that the spec and the configuration allow, and whether the site has one."""
    wanted = spack.spec.Spec(node.format("{name}{@versions}") if node else name)
    for choices in _requirements(name):
        if len(choices) == 1 and wanted.versions.intersects(choices[0].versions):
            wanted.versions.intersect(choices[0].versions)
    externals = spack.config.get(f"packages:{name}:externals") or ()
    at_site = any(spack.spec.Spec(item["spec"]).intersects(wanted) for item in externals)
    return {"versions": str(wanted.versions), "at_site": at_site}


def _requirements(name: str) -> list[list[Any]]:
    """The package's unconditional `require:` rules, each as the specs that would satisfy it."""
    rules = spack.config.get(f"packages:{name}:require") or []
    rules = [rules] if isinstance(rules, str) else rules
    rules = [{"spec": rule} if isinstance(rule, str) else rule for rule in rules]
    texts = [r.get("one_of") or r.get("any_of") or [r["spec"]] for r in rules if "when" not in r]
    return [[spack.spec.Spec(text) for text in choices] for choices in texts]


def _providers(virtual: str) -> set[str]:
    return {spec.name for spec in spack.repo.PATH.providers_for(virtual)}


def solve(request: dict[str, Any]) -> None:
    """Concretize each job's spec alone, and write its solution or the reason that it has none."""
    # A solver that can't be fetched must not read as a spec without a solution.
    if not importlib.util.find_spec("clingo"):
        with spack.bootstrap.ensure_bootstrap_configuration():
            spack.bootstrap.ensure_clingo_importable_or_raise()
    for job in request["jobs"]:
        spec = spack.spec.Spec(job["spec"])
        with _configured("externals", {"packages": job["packages"]}):
            if not spack.compilers.config.all_compilers(init_config=False):
                # Spack would search for itself, and write what it found into the user's files.
                spack.compilers.config.find_compilers(scope="command_line")
            with _configured("pruned", _pruning(spec)):
                _write(job["answer"], _solution(spec, job["tests"]))


def _solution(spec: Any, tests: bool) -> dict[str, Any]:
    try:
        concrete = spack.concretize.concretize_one(spec, tests=[spec.name] if tests else False)
    except spack.error.SpackError as error:
        return {"error": str(error), "lasting": isinstance(error, spack.error.SpecError)}
    built = [node for node in concrete.traverse() if not node.external]
    moving = any("branch" in node.package.versions.get(node.version, ()) for node in built)
    runtimes = spack.repo.PATH.packages_with_tags("runtime")
    return {
        "spec": concrete.to_dict()["spec"],
        "runtimes": [node.dag_hash() for node in built if node.name in runtimes],
        "lasting": not moving,
    }


def _pruning(spec: Any) -> dict[str, Any]:
    """Configuration that spares the solver the packages that no solution can hold.

    Spack weighs the dependencies of externals, which it never builds, and of variants that are
    off. Marked unbuildable, its static analysis leaves them out: hundreds, for a small package.
    """
    reached, seen = _reachable(spec)
    unused = [name for name in seen - reached if not spack.repo.PATH.is_virtual(name)]
    return {
        "concretizer": {"static_analysis": True},
        "packages": {name: {"buildable": False} for name in unused},
    }


def _reachable(spec: Any) -> tuple[set[str], set[str]]:
    """The packages that a solution can hold, and those that their recipes mention."""
    repos, config = spack.repo.PATH, spack.config.get("packages")
    fixed = {name for name, entry in config.items() if entry.get("buildable") is False}
    fixed |= _providers("libc")
    certain = {spec.name: spack.spec.Spec(spec.format("{name}{variants}"))}
    runtimes = sorted(repos.packages_with_tags("runtime"))
    queue = [node.name for node in spec.traverse()] + runtimes
    reached, seen = set(queue), set()
    for name in queue:
        following: set[str] = set()
        if repos.is_virtual(name):
            following = _providers(name)
            for choices in _requirements(name):
                allowed = {choice.name for choice in choices}
                following = following & allowed if allowed <= _providers(name) else following
        elif repos.exists(name):
            seen.update(repos.get_pkg_class(name).dependency_names())
            following = set() if name in fixed else _possible_dependencies(name, certain)
            if name in runtimes:  # only a compiler that is there anyway brings its runtime
                following -= set(spack.compilers.config.supported_compilers())
        queue += sorted(following - reached)
        reached |= following
    seen.update(*(_providers(name) for name in seen | reached if repos.is_virtual(name)))
    return reached, seen


def _possible_dependencies(name: str, certain: dict[str, Any]) -> set[str]:
    """Those that the package's `certain` variants allow. What it forwards becomes certain too."""
    package, known, names = spack.repo.PATH.get_pkg_class(name), certain.get(name), set()
    for when, dependencies in package.dependencies.items():
        if known is None or _may_hold(when, known, package):
            names.update(dependencies)
        if known is not None and known.satisfies(when):
            for child, edge in dependencies.items():
                if edge.depflag & spack.deptypes.LINK:  # a DAG may hold a build tool twice
                    forwarded = certain.setdefault(child, spack.spec.Spec(child))
                    with contextlib.suppress(spack.error.SpecError):  # the solver will say so
                        forwarded.constrain(edge.spec.format("{name}{variants}"))
    return names


def _may_hold(when: Any, known: Any, package: Any) -> bool:
    """Whether a condition can be met. `cuda_arch=80` can't under `~cuda`, which removes it."""
    definitions = (package.variant_definitions(name) for name in when.variants)
    exist = (not found or any(known.intersects(on) for on, _ in found) for found in definitions)
    return bool(known.intersects(when)) and all(exist)


def sign(request: dict[str, Any]) -> None:
    """Sign manifests in place, as `spack buildcache push` does, and write the key's fingerprint."""
    named = [request["key"]] if request["key"] else []
    keys = [str(key) for key in spack.util.gpg.signing_keys(*named)]
    if len(keys) != 1:
        raise spack.error.SpackError(f"it takes one key, and has {', '.join(keys) or 'none'}")
    for file in request["files"]:
        os.replace(spack.url_buildcache.sign_file(keys[0], file), file)
    _write(request["answer"], {"key": keys[0]})


def copy_indexes(request: dict[str, Any]) -> None:
    """Start another cache with the indexes of `builtin`, which take minutes to make."""
    for file in Path(spack.caches.misc_cache_location()).glob("*/builtin-*.json"):
        folder = Path(request["folder"], file.parent.name)
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy2(file, folder)


def _configured(name: str, data: dict[str, Any]) -> Any:
    return spack.config.override(spack.config.InternalConfigScope(f"hetval-{name}", data))


def _write(path: str, data: dict[str, Any]) -> None:
    partial = f"{path}.{os.getpid()}"
    with open(partial, "w", encoding="utf-8") as file:
        json.dump(data, file)
    os.replace(partial, path)


QUESTIONS = {
    "list": list_roots,
    "reach": reach,
    "solve": solve,
    "sign": sign,
    "indexes": copy_indexes,
}

if __name__ == "__main__":
    with open(sys.argv[2], encoding="utf-8") as request_file:
        QUESTIONS[sys.argv[1]](json.load(request_file))
