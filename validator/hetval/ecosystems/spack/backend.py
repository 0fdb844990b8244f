"""The steps of `validate`, done with Spack.

A variant is built in a store in hetval's cache and packed as a build cache. It is checked and
tested as installed from that build cache into a new store, which is how a user gets it.
"""

import json
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from hetval.cache import cache_dir, cache_root
from hetval.ecosystems.backend import Backend, Inputs, Step
from hetval.ecosystems.spack import bundle
from hetval.ecosystems.spack.defaults import check_defaults
from hetval.ecosystems.spack.drift import state_of
from hetval.ecosystems.spack.environment import Environment
from hetval.ecosystems.spack.manifest import find_manifest
from hetval.ecosystems.spack.packager import PACKAGE_PY
from hetval.ecosystems.spack.prefix import externals_of, prefix_target
from hetval.ecosystems.spack.release import compare_variants
from hetval.ecosystems.spack.roots import Root, variants_of
from hetval.ecosystems.spack.solution import Solution, judge, settled
from hetval.ecosystems.spack.tool import Config, find_spack, isolated, run_spack, spack_error
from hetval.errors import InputError, ToolError, UnsolvableError
from hetval.files import digest, sha256_file, tree_digest
from hetval.groups import group
from hetval.model.packager import Packager
from hetval.model.report import Place, Report, Unchecked
from hetval.model.target import Target
from hetval.model.variant import Artifact, Status, Variant
from hetval.policy import FILE_NAME, Policy

# Spack can shorten the paths in a binary but not lengthen them, so it builds under a long one.
PADDING = 256
_UNPACK_MINUTES = 60


class SpackBackend(Backend):
    """The specs of one spack.yaml."""

    def __init__(self, recipes: Path, *, conda_externals: bool = False, build_tests: bool = False):
        find_spack()
        if re.search(r"[\s:,]", str(cache_root())):
            raise InputError(
                f"Spack can't build under {cache_root()}: set HETVAL_CACHE to a path without "
                "spaces, colons or commas"
            )
        self._manifest = find_manifest(recipes)
        self._environment = Environment(
            self._manifest, with_conda=conda_externals, with_tests=build_tests
        )
        self._build_tests = build_tests
        self._listed = variants_of(self._environment.roots)

    @cached_property
    def _roots(self) -> dict[str, Root]:
        return {variant.id: root for variant, root in self._listed}

    def list_variants(self) -> Report:
        """The environment's roots. Nothing is concretized."""
        return Report(variants=tuple(variant for variant, _ in self._listed))

    def inputs(self, variant: Variant) -> Inputs:
        """The recipe's folder, what that links to, and its repository's build systems."""
        folder = Path(variant.recipe).parent
        links = [path.resolve() for path in sorted(folder.iterdir()) if path.is_symlink()]
        shared = [path for path in [folder.parents[1] / "build_systems"] if path.is_dir()]
        root = self._roots[variant.id]
        pins = digest(root.spec, self._environment.settings)
        return Inputs((folder, *links, *shared), pins, digest(self._environment.choices(root)))

    def further_inputs(self, variant: Variant) -> Sequence[Path]:
        """The recipes of all that it may depend on, in each of the environment's repositories."""
        return list(map(Path, self._environment.reach[self._roots[variant.id].spec]))

    def packager(self, variant: Variant) -> Packager:
        return PACKAGE_PY

    def resolve(self, variants: Sequence[Variant]) -> Report:
        """Concretize the variants, and apply the matrix rules."""
        roots = [self._roots[variant.id] for variant in variants]
        report = Report()
        for variant, root, solution in zip(
            variants, roots, self._environment.solve(roots), strict=True
        ):
            verdict = Report.of(judge(variant, root, solution, Place(str(self._manifest))))
            status: Status = "unsolvable"
            if solution.spec:
                variant = settled(variant, solution)
                status = "failed" if verdict.verdict == "fail" else "resolved"
            report += verdict.in_variant(variant.id)
            report += Report(variants=(replace(variant, status=status),))
        return report

    def build_key(self, variant: Variant, needs: Sequence[Variant]) -> str:
        """Spack's hash covers the recipe, the source, the options and every dependency."""
        own = self._solution(variant).root["hash"]
        key = digest("spack", own, _checksums(needs), *self._environment.modules)
        # It leaves out the methods that only test.
        recipe = self.inputs(variant).paths if self._build_tests else ()
        return digest(key, [tree_digest(path, [FILE_NAME]) for path in recipe]) if recipe else key

    def build(self, variant: Variant, needs: Sequence[Variant], step: Step) -> list[Artifact]:
        """Install the spec, and pack it with the dependencies that `needs` don't bring."""
        solution = self._solution(variant)
        config = self._environment.config() | isolated(_build_store(), step.work, PADDING)
        install = ["install", "--verbose", "--use-buildcache=package:never,dependencies:auto"]
        install += ["--test=root"] * self._build_tests
        # The store may have this hash untested, or built by other modules.
        if self._build_tests or self._environment.modules:
            install += ["--overwrite", "--yes-to-all"]
        self._spack([*install, _spec_file(solution, step.work)], config, step)
        brought = bundle.hashes(_bundles(needs))
        own = [node["hash"] for node in solution.closure() if "external" not in node]
        cache = step.work / "cache"
        push = ["buildcache", "push", "--unsigned", "--only=package", cache.as_uri()]
        self._spack([*push, *(f"/{key}" for key in own if key not in brought)], config, step)
        name, version, key = (solution.root[field] for field in ("name", "version", "hash"))
        if key not in bundle.manifests(cache):
            raise ToolError(f"Spack won't pack {name}: it is external, or may not be redistributed")
        file = step.work / f"{name}-{version}-{key}{bundle.SUFFIX}"
        bundle.pack(cache, file)
        shutil.rmtree(cache)
        return [Artifact(name, version, key, str(file), sha256_file(file))]

    def use_key(self, variant: Variant, needs: Sequence[Variant]) -> str:
        """The bundles, the recipe (Spack's hash leaves out its tests), and the site's externals."""
        changed = [state_of(node) for node in externals_of(self._solution(variant).nodes)]
        recipe = [tree_digest(path) for path in self.inputs(variant).paths]
        return digest(_checksums([variant, *needs]), recipe, changed)

    @contextmanager
    def installed(
        self, variant: Variant, needs: Sequence[Variant], work: Path
    ) -> Iterator[Sequence[Target]]:
        """The spec, then each dependency that would be published with it."""
        step = Step(work, work / "install.log", _UNPACK_MINUTES)
        solution = self._solution(variant)
        # A compiler's run-time libraries are judged as the packages load them, not on their own.
        others = bundle.hashes(_bundles([variant])) - {solution.root["hash"], *solution.runtimes}
        try:
            try:
                self._install(variant, needs, step)
            except ToolError as error:
                raise ToolError(f"{error}: {spack_error(step.log)}") from error
            keys = (solution.root["hash"], *sorted(others))
            yield [prefix_target(next((work / "store").glob(f"*-{key}"))) for key in keys]
        finally:
            shutil.rmtree(work / "store", ignore_errors=True)

    def test(self, variant: Variant, needs: Sequence[Variant], step: Step) -> Report:
        """Run the package's stand-alone tests, as `spack test run` does."""
        config = self._install(variant, needs, step)
        # Tests may compile, with the build tools that the build's store has.
        store = next(_build_store().glob("**/.spack-db"), None)
        config["upstreams:"] = {"built": {"install_tree": str(store.parent)}} if store else {}
        failure = None
        try:
            self._spack(["test", "run", f"/{variant.artifacts[0].build}"], config, step)
        except ToolError as error:
            failure = error
        output = _read_all(step.work, "tests/*/*-test-out.txt")
        with step.log.open("a", encoding="utf-8") as log:
            log.write(output)
        if failure:
            parts = re.findall(r"^FAILED: \w+::(.{1,200})", output, flags=re.MULTILINE)
            raise ToolError("; ".join(parts) or str(failure)) from failure
        results = _read_all(step.work, "tests/*/results.txt")
        return Report.of(untested(variant.package, results, output))

    def check_together(self, variants: Sequence[Variant], policies: Mapping[str, Policy]) -> Report:
        """Hashes can't collide, so only the default is left."""
        report = Report()
        for same in group(variants, lambda variant: variant.package).values():
            report += Report.of(check_defaults(same, policies[same[0].id], self._environment))
        return report

    def compare_variants(self, passed: Sequence[Variant], promised: Set[str]) -> Report:
        return compare_variants(passed, promised)

    def _solution(self, variant: Variant) -> Solution:
        solution = self._environment.solve([self._roots[variant.id]])[0]
        if not solution.spec:
            raise UnsolvableError(solution.error)
        return solution

    def _install(self, variant: Variant, needs: Sequence[Variant], step: Step) -> Config:
        """Install from the bundles alone into `store` under the step's folder."""
        cache = step.work / "cache"
        for file in _bundles([*needs, variant]):
            bundle.unpack(file, cache)
        config = isolated(step.work / "store", step.work)
        config["mirrors:"] = {"hetval": {"url": cache.as_uri(), "signed": False, "source": False}}
        install = ["install", "--use-buildcache=package:only,dependencies:auto"]
        self._spack([*install, _spec_file(self._solution(variant), step.work)], config, step)
        shutil.rmtree(cache)
        return config

    def _spack(self, words: Sequence[str], config: Config, step: Step) -> None:
        run_spack(
            words, config, step.log, minutes=step.minutes, manifest=self._manifest, cwd=step.work
        )


def untested(package: str, results: str, output: str) -> Iterator[Unchecked]:
    """What a `spack test run` that succeeded left out, from its results and the tests' output."""
    skipped = re.findall(r"^SKIPPED: \w+::(\w+): (.*)", output, flags=re.MULTILINE)
    for name, why in skipped:
        yield Unchecked(package, name, f"the test skipped itself: {why}")
    if "NO_TESTS" in results.split():
        yield Unchecked(package, "tests", "package.py has no `test_*` method")
    elif "PASSED" not in results.split() and not skipped:
        yield Unchecked(package, "tests", "Spack skipped them; see the log", required=True)


def _build_store() -> Path:
    return cache_dir("spack", "store")


def _spec_file(solution: Solution, work: Path) -> str:
    (work / "spec.json").write_text(json.dumps({"spec": solution.spec}), encoding="utf-8")
    return "./spec.json"  # Spack's spec syntax admits few characters in a path


def _bundles(variants: Sequence[Variant]) -> list[Path]:
    return [Path(artifact.path) for variant in variants for artifact in variant.artifacts]


def _checksums(variants: Sequence[Variant]) -> list[str]:
    return sorted(artifact.sha256 for variant in variants for artifact in variant.artifacts)


def _read_all(folder: Path, pattern: str) -> str:
    return "".join(file.read_text("utf-8", "replace") for file in sorted(folder.glob(pattern)))
