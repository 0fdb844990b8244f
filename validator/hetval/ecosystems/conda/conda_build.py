"""meta.yaml recipes, through conda-build."""

import json
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import yaml

from hetval.ecosystems.backend import Step
from hetval.ecosystems.conda import condarc, credentials, pinned
from hetval.ecosystems.conda.builder import (
    MOST_COMBINATIONS,
    RENDER_MINUTES,
    Rendered,
    Supply,
    group_outputs,
    null_keys,
    whole_file,
)
from hetval.ecosystems.conda.package import read_info
from hetval.ecosystems.conda.recipes import config_files, locate, read_text
from hetval.ecosystems.conda.solver import tool_environment
from hetval.errors import InputError, ToolError, UnavailableError
from hetval.model.recipe import Output, Recipe, Rendering
from hetval.model.report import Finding
from hetval.processes import last_lines, run_logged
from hetval.rules.matrix import variant_config

_PROBE = Path(__file__).with_name("probe.py")
_OLDEST = (25, 1)
SPECS = ("conda-build >=26.3,<27", "conda", "python >=3.12")
_TEST_SCRIPTS = {"sh": [], "py": ["python"], "pl": ["perl"], "lua": ["lua"], "r": ["r-base"]}
_NOT_SOLVED = re.compile("DependencyNeedsBuildingError|Unsatisfiable dependencies|PackagesNotFound")


class _UnevenZip(msgspec.Struct):
    file: str
    lengths: dict[str, int]


class _Render(msgspec.Struct):
    name: str
    outputs: list[Output]
    varying: list[list[str]]


class _Answer(msgspec.Struct):
    """What probe.py writes. It has a render for each list of variant files, or else an error."""

    uneven: list[_UnevenZip]
    renders: list[_Render]
    config_error: str | None = None
    error: str | None = None


class CondaBuild:
    """The conda-build on PATH if it is recent enough, or else one in hetval's cache."""

    def __init__(self, channels: Sequence[str] = ()) -> None:
        found = shutil.which("conda-build")
        prefix = Path(found).resolve().parents[1] if found else None
        if not prefix or _version(prefix) < _OLDEST:
            prefix = tool_environment("conda-build", SPECS, channels)
        self._bin = prefix / "bin"
        self.version = f"conda-build {_version(prefix)}"

    def render(self, recipe: Recipe, channels: Sequence[str]) -> Rendered:
        """The recipe's variants, from conda-build's own rendering."""
        findings = [
            finding
            for file in config_files(recipe)
            for finding in variant_config.check_flow_lists(str(file), read_text(file))
        ]
        answer = self._probe(recipe, channels)
        findings += [_uneven_zip(recipe, zipped) for zipped in answer.uneven]
        if answer.config_error is not None and not findings:
            place = locate("^zip_keys", config_files(recipe))
            findings.append(variant_config.refused_config(answer.config_error, place))
        if answer.error is not None and not findings:
            raise InputError(f"{recipe.file} can't be rendered: {answer.error.strip()}")
        findings += null_keys(recipe) if not findings else []
        if not answer.renders:
            return Rendered([], findings)
        if recipe.feedstock:
            renders = zip(answer.renders, recipe.configs, strict=True)
            variants = [whole_file(recipe, r.name, r.outputs, f) for r, f in renders if r.outputs]
            return Rendered(variants, findings)
        (only,) = answer.renders
        return Rendered(group_outputs(recipe, only.name, only.outputs), findings, only.varying)

    def build(self, rendering: Rendering, supply: Supply, step: Step) -> Path:
        """Build one variant, untested."""
        config = rendering.config_file
        if config is None:
            config = step.work / "variant.yaml"
            config.write_text(yaml.safe_dump(_variant_file(rendering)), encoding="utf-8")
        output = pinned.local_channel(supply.local, step.work / "output")
        arguments: list[str | Path] = [rendering.recipe.folder.absolute(), "--no-test"]
        arguments += ["-m", config.absolute(), "--output-folder", output, "--package-format", "2"]
        # Given one such file, it reads none from the home folder or from .condarc.
        (step.work / "platform.yaml").write_text(
            f"target_platform:\n- {rendering.recipe.platform}\n"
        )
        self._run(
            [*arguments, "--exclusive-config-file", step.work / "platform.yaml"], supply, step
        )
        return output

    def test_specs(self, package: Path) -> list[list[str]] | None:
        """The one test environment's requirements."""
        requires = "test/test_time_dependencies.json"
        scripts = {f"test/run_test.{kind}": specs for kind, specs in _TEST_SCRIPTS.items()}
        info = read_info(package, requires, *scripts)
        if not scripts.keys() & info:
            return None
        interpreters = [spec for name, specs in scripts.items() if name in info for spec in specs]
        return [json.loads(info.get(requires, b"[]")) + interpreters]

    def test(self, package: Path, supply: Supply, step: Step) -> None:
        """Run `conda build --test` on a copy, which a failure may move away."""
        channel = pinned.local_channel(supply.local, step.work / "local")
        self._run(["--test", next(channel.glob(f"*/{package.name}"))], supply, step)

    def _run(self, arguments: Sequence[str | Path], supply: Supply, step: Step) -> None:
        """Run on just the packages that hetval solved, or on the channels if it wants more."""
        if re.search(r"[^\w@%+=:,./-]", str(step.work), re.ASCII):
            raise InputError(
                f"conda-build can't build under {step.work.parent}; set HETVAL_CACHE to a folder "
                "whose path has only ASCII letters, digits and `/._-`"
            )
        packages = step.work / "pkgs"
        channel = pinned.pinned_channel(supply.solutions, step.work / "pinned", packages)
        start = step.log.stat().st_size if step.log.exists() else 0
        try:
            self._call(arguments, [channel], supply, step)
        except ToolError:
            if not _NOT_SOLVED.search("\n".join(last_lines(step.log, 60))):
                raise
            with step.log.open("r+b") as log:
                log.truncate(start)
            config = credentials.rattler_config(condarc.settings())
            channels = [credentials.with_login(url, config) for url in supply.channels]
            self._call(arguments, channels, supply, step)

    def _call(
        self, arguments: Sequence[str | Path], channels: Sequence[str], supply: Supply, step: Step
    ) -> None:
        command = [self._bin / "python", "-I", self._bin / "conda-build", *arguments]
        command += ["--croot", step.work / "b", "--no-anaconda-upload", "--no-locking"]
        command += ["--override-channels", *(f"--channel={channel}" for channel in channels)]
        env = {
            **dict.fromkeys(("CFLAGS", "CXXFLAGS", "LDFLAGS"), ""),  # or the shell's are built in
            "CONDA_PKGS_DIRS": pinned.package_caches(step.work / "pkgs"),
            **supply.pretend,
            "CONDA_CHANNEL_PRIORITY": "strict",
            "CONDA_REGISTER_ENVS": "false",
            "CONDA_SAFETY_CHECKS": "disabled",  # slow, and by default they only warn
        }
        env |= pinned.path(self._bin)
        run_logged(
            command,
            step.log,
            minutes=step.minutes,
            cwd=step.work,
            env=env,
            launcher=supply.launcher,
        )

    def _probe(self, recipe: Recipe, channels: Sequence[str]) -> _Answer:
        configs = [str(file.absolute()) for file in recipe.configs]
        if not read_text(recipe.file).strip():  # also refuses a file past the size limit
            raise InputError(f"{recipe.file} is empty")
        with tempfile.TemporaryDirectory(prefix="hetval-") as scratch:
            request, answer, log = (Path(scratch, name) for name in ("request", "answer", "log"))
            fields = {
                "recipe": str(recipe.folder.absolute()),
                "configs": [[file] for file in configs] if recipe.feedstock else [configs[::-1]],
                "platform": recipe.platform,
                "build_platform": recipe.build_platform,
                "feedstock": recipe.feedstock,
                "channels": list(channels),
                "croot": f"{scratch}/croot",
                "most_combinations": MOST_COMBINATIONS,
            }
            request.write_text(json.dumps(fields))
            command: list[str | Path] = [self._bin / "python", "-I", _PROBE, request, answer]
            try:
                run_logged(command, log, minutes=RENDER_MINUTES, env=pinned.path(self._bin))
            except ToolError as error:
                raise UnavailableError(f"{error}: {' '.join(last_lines(log, 3))}") from error
            try:
                return msgspec.convert(json.loads(answer.read_bytes()), _Answer)
            except msgspec.ValidationError as error:
                raise InputError(f"{recipe.file} can't be rendered: {error}") from error


def _version(prefix: Path) -> tuple[int, ...]:
    for record in prefix.glob("conda-meta/conda-build-[0-9]*.json"):
        return tuple(int(part) for part in re.findall(r"\d+", record.name.split("-")[2]))
    return ()


def _uneven_zip(recipe: Recipe, zipped: _UnevenZip) -> Finding:
    files = [file for file in config_files(recipe) if file.samefile(zipped.file)]
    shortest = min(zipped.lengths, key=lambda key: zipped.lengths[key])
    return variant_config.uneven_zip(zipped.lengths, locate(rf"^{re.escape(shortest)}\s*:", files))


def _variant_file(rendering: Rendering) -> dict[str, Any]:
    """Every key with one value, so that conda-build sees a matrix of one."""
    config = {**rendering.outputs[0].config, **rendering.keys}
    config.pop("target_platform", None)  # `noarch` for some outputs
    return {key: [v] if isinstance(v, str) else v for key, v in config.items() if v or v == ""}
