"""recipe.yaml recipes, through rattler-build."""

import codecs
import functools
import json
import math
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from hetval import yamlfile
from hetval.cache import cache_dir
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
from hetval.errors import InputError, StalledError, ToolError, UnavailableError
from hetval.files import file_url_path
from hetval.model.recipe import Output, Recipe, Rendering
from hetval.processes import last_lines, nameless_file, run_logged
from hetval.rules.matrix import variant_config

_PLAIN = ("--log-style=plain", "--color=never", "--wrap-log-lines=false")


class RattlerBuild:
    """The rattler-build on PATH, or else one in hetval's cache."""

    def __init__(self, channels: Sequence[str] = ()) -> None:
        found = shutil.which("rattler-build")
        prefix = None if found else tool_environment("rattler-build", ["rattler-build"], channels)
        self._program = Path(found or f"{prefix}/bin/rattler-build")
        status = self._program.stat()
        self.version = f"rattler-build {status.st_size} {status.st_mtime_ns}"

    def render(self, recipe: Recipe, channels: Sequence[str]) -> Rendered:
        """The recipe's variants, from rattler-build's own rendering."""
        written = yamlfile.load(recipe.file, strings=True)
        try:
            if recipe.feedstock:
                rendered = [(file, self._outputs(recipe, [file])) for file in recipe.configs]
                name = _name(written, recipe, rendered[0][1])
                return Rendered([whole_file(recipe, name, o, file) for file, o in rendered if o])
            files = config_files(recipe)[::-1]
            _refuse_huge_matrix(recipe, files)
            outputs = self._outputs(recipe, files)
            name = _name(written, recipe, outputs)
            return Rendered(group_outputs(recipe, name, outputs), null_keys(recipe))
        except ToolError as error:
            for file in (recipe.file, *config_files(recipe)):
                if file.read_bytes().startswith(codecs.BOM_UTF8):
                    raise InputError(
                        f"{file} starts with a byte-order mark, which rattler-build can't read; "
                        "save it as UTF-8 without one"
                    ) from error
            if faults := [fault for fault in null_keys(recipe) if fault.severity == "error"]:
                return Rendered([], faults)
            if not re.search("(?i)zip[ _]key", str(error)):
                raise InputError(f"{recipe.file} can't be rendered: {error}") from error
            place = locate("^zip_keys", config_files(recipe))
            return Rendered([], [variant_config.refused_config(str(error), place)])

    def build(self, rendering: Rendering, supply: Supply, step: Step) -> Path:
        """Build one variant, untested."""
        output = pinned.local_channel(supply.local, step.work / "output")
        arguments: list[str | Path] = ["build", "-r", rendering.recipe.file.absolute()]
        arguments += _platforms(rendering.recipe)
        if rendering.config_file:
            arguments += ["-m", rendering.config_file.absolute()]
        else:
            config = {k: [v] for out in rendering.outputs for k, v in out.config.items()}
            (step.work / "variant.yaml").write_text(yaml.safe_dump(config), encoding="utf-8")
            arguments += ["-m", step.work / "variant.yaml", "--ignore-recipe-variants"]
        if (own := rendering.keys.get("channel_sources")) is None:  # it refuses to be given both
            arguments += [f"--channel={channel}" for channel in supply.channels]
        elif [_as_rattler_reads(name.strip()) for name in own.split(",")] != [*supply.channels]:
            override = yaml.safe_dump({"channel_sources": [",".join(supply.channels)]})
            (step.work / "channels.yaml").write_text(override, encoding="utf-8")
            arguments += ["-m", step.work / "channels.yaml"]
        self._run(
            [*arguments, "--test=skip", "--package-format=conda", "--output-dir", output],
            supply,
            step,
        )
        return output

    def test_specs(self, package: Path) -> list[list[str]] | None:
        """What each of the package's tests requires."""
        text = read_info(package, "tests/tests.yaml").get("tests/tests.yaml", b"")
        tests = yamlfile.loads(text, f"{package}: tests.yaml") or []
        return [_test_specs(test) for test in tests] or None

    def test(self, package: Path, supply: Supply, step: Step) -> None:
        """Run `rattler-build test`."""
        local = pinned.indexed_channel(supply.local, step.work / "local")
        arguments = [f"--channel={channel}" for channel in (local, *supply.channels)]
        self._run(["test", "-p", package, "--output-dir", step.work, *arguments], supply, step)

    def _run(self, arguments: Sequence[str | Path], supply: Supply, step: Step) -> None:
        settings = condarc.settings()
        if settings.offline and not all(map(file_url_path, supply.channels)):
            raise UnavailableError("this step is not cached, and rattler-build can't work offline")
        credentials.trust(settings)
        config = credentials.rattler_config(settings)
        env = pinned.path(self._program.parent) | {
            "RATTLER_CACHE_DIR": str(cache_dir("rattler-build")),
            **supply.pretend,
            **credentials.proxy_variables(config),
        }
        if credentials.with_tokens():  # an index of shards is cached with its URL
            env["RATTLER_SHARDED"] = "false"
        with (
            # It leaves a failed test's environment in TMPDIR, which MPI's sockets need short.
            tempfile.TemporaryDirectory(prefix="hv", ignore_cleanup_errors=True) as scratch,
            nameless_file(config.to_toml()) as config_file,
            nameless_file(logins := credentials.auth_file(config)) as auth_file,
        ):
            env |= {"TMPDIR": scratch, "NO_COLOR": "1"}
            env |= {"RATTLER_AUTH_FILE": str(auth_file)} if logins else {}
            run = functools.partial(
                run_logged,
                [self._program, *arguments, *_PLAIN, f"--config-file={config_file}"],
                step.log,
                minutes=step.minutes,
                cwd=step.work,
                env=env,
                launcher=supply.launcher,
                files=(config_file, auth_file),
                idle_seconds=settings.remote_read_timeout_secs,  # its downloads have no such limit
            )
            _retrying(run, settings.attempts, step.log)

    def _outputs(self, recipe: Recipe, configs: Sequence[Path]) -> list[Output]:
        with tempfile.TemporaryDirectory(prefix="hetval-") as scratch:
            answer, log = Path(scratch, "answer"), Path(scratch, "log")
            command: list[str | Path] = [self._program, "build", "--render-only", *_PLAIN]
            command += ["-r", recipe.file, "--output-dir", scratch, *_platforms(recipe)]
            command += [f"--variant-config={file}" for file in configs]
            command += [] if recipe.feedstock else ["--ignore-recipe-variants"]
            try:
                run_logged(command, log, minutes=RENDER_MINUTES, stdout=answer)
            except ToolError as error:
                raise ToolError("\n".join(last_lines(log, 20))) from error
            items = json.loads(answer.read_bytes() or b"[]")
            return [output for item in items for output in _with_staging(item, recipe)]


def _retrying(run: Callable[[], None], attempts: int, log: Path) -> None:
    """Start again after a stall, or after it refused a "not modified" that had no ETag."""
    for _ in range(attempts - 1):
        try:
            return run()
        except StalledError:
            pass
        except ToolError:
            if "unexpected status code (304" not in " ".join(last_lines(log, 12)):
                raise
            for index in cache_dir("rattler-build").glob("repodata/*.shards-cache*"):
                index.unlink(missing_ok=True)
    return run()


def _as_rattler_reads(channel: str) -> str:
    """It knows nothing of .condarc."""
    return (
        channel.rstrip("/") if "://" in channel else f"{condarc.Settings().channel_alias}/{channel}"
    )


def _platforms(recipe: Recipe) -> list[str]:
    return [f"--target-platform={recipe.platform}", f"--build-platform={recipe.build_platform}"]


def _refuse_huge_matrix(recipe: Recipe, files: Sequence[Path]) -> None:
    """rattler-build multiplies the keys that the recipe mentions, each zip group once."""
    text = read_text(recipe.file)
    counts: dict[str, int] = {}
    for file in (file for file in files if "# [" not in read_text(file)):
        config = yamlfile.load(file, strings=True)
        if not isinstance(config, dict):
            continue
        groups = [group for group in config.get("zip_keys", ()) if isinstance(group, list)]
        followers = [key for group in groups for key in group[1:]]
        for key, values in config.items():
            if isinstance(values, list) and key in text and key not in followers:
                counts[key] = max(len(values), 1)
    if (count := math.prod(counts.values())) > MOST_COMBINATIONS:
        raise InputError(
            f"{recipe.file}: its variant keys give {count} combinations; "
            f"the limit is {MOST_COMBINATIONS}"
        )


def _name(written: Any, recipe: Recipe, outputs: Sequence[Output]) -> str:
    """The single package's name, or the one that a multi-output recipe gives itself."""
    if outputs and "outputs" not in written:
        return outputs[0].name
    stated = written.get("extra", {}).get("feedstock-name") or written.get("recipe", {}).get("name")
    return str(stated) if stated and "${{" not in stated else recipe.folder.resolve().name


def _specs(items: Iterable[Any] | None) -> tuple[str, ...]:
    """Pins to other packages are settled only by the build; until then they are bare names."""
    return tuple(
        item if isinstance(item, str) else next(iter(item.values()))["name"] for item in items or ()
    )


def _test_specs(test: dict[str, Any]) -> list[str]:
    return list(_specs(test.get("requirements", {}).get("run")))


def _with_staging(item: dict[str, Any], recipe: Recipe) -> Iterator[Output]:
    """The output, and the builds that it inherits, which have sources and tools of their own."""
    rendered, settings = item["recipe"], item["build_configuration"]
    output = _output(rendered, settings)
    implicit = not rendered.get("staging_caches") and (recipe.folder / "build.sh").exists()
    yield replace(output, installs=output.installs or (implicit and not output.exact))
    for stage in rendered.get("staging_caches", ()):
        stage |= {"package": {"name": stage["name"], "version": output.version}}
        stage["build"] |= {"string": output.build_string}
        yield replace(_output(stage, settings), packaged=False, staging=True)


def _output(recipe: dict[str, Any], settings: dict[str, Any]) -> Output:
    build, needs = recipe["build"], recipe.get("requirements", {})
    pins = (item.get("pin_subpackage", {}) for item in needs.get("run", ()) if type(item) is dict)
    derived = {"target_platform", "build_platform"}
    derived.update(name.replace("-", "_") for name in settings["subpackages"])
    config = {k: v for k, v in settings["variant"].items() if k not in derived and k[:2] != "__"}
    script = build.get("script", "")
    script = script if isinstance(script, dict) else {"content": script}
    content = script.get("content", "")
    ignored = needs.get("ignore_run_exports", {})
    return Output(
        name=recipe["package"]["name"],
        version=str(recipe["package"]["version"]),
        build_string=build["string"],
        build_number=build.get("number", 0),
        keys={key: str(value) for key, value in config.items()},
        config=config,
        build=_specs(needs.get("build")),
        host=_specs(needs.get("host")),
        run=_specs(needs.get("run")),
        run_constraints=_specs(needs.get("run_constraints")),
        run_exports={kind: _specs(v) for kind, v in needs.get("run_exports", {}).items()},
        ignored_exports=tuple(ignored.get("by_name", ())),
        ignored_exporters=tuple(ignored.get("from_package", ())),
        noarch=bool(build.get("noarch")),
        script=content if isinstance(content, str) else "\n".join(content),
        script_env=script.get("env", {}),
        sources=tuple(recipe.get("source", ())),
        test=tuple(spec for test in recipe.get("tests", ()) for spec in _test_specs(test)),
        exact=tuple(
            f"{pin['name']} {settings['subpackages'].get(pin['name'], {}).get('build_string')}"
            for pin in pins
            if pin.get("exact")
        ),
        installs=bool(content or script.get("file") or build.get("files"))
        or "inherits_from" in recipe,
        document=recipe,
    )
