"""Render a recipe with conda-build's API, solving nothing, and write the result as JSON.

This script runs in conda-build's interpreter, so it imports nothing of hetval.
Usage: probe.py REQUEST.json ANSWER.json
"""

import functools
import gc
import json
import math
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
import yaml
from conda_build import jinja_context, metadata, render, utils, variants
from conda_build.config import Config

MOST_YAML_NODES = 100_000

uneven: list[dict[str, Any]] = []
pinned_exactly: set[str] = set()
_load, _parse_config_file = yaml.load, variants.parse_config_file


class RefusedError(Exception):
    """Input past a limit."""


class ConfigError(Exception):
    """conda-build rejects the variant files."""


def bounded_load(stream: Any, *args: Any, **kwargs: Any) -> Any:
    """`yaml.load`, refusing aliases that expand without end."""
    if isinstance(stream, str) and "&" in stream and "*" in stream:
        pending, count = [yaml.compose(stream, yaml.BaseLoader)], 0
        while pending:
            node, count = pending.pop(), count + 1
            if count > MOST_YAML_NODES:
                raise RefusedError(f"its YAML aliases expand to over {MOST_YAML_NODES} values")
            if isinstance(node, yaml.CollectionNode):
                for item in node.value:
                    pending += item if isinstance(item, tuple) else [item]
    try:
        return _load(stream, *args, **kwargs)
    except yaml.MarkedYAMLError as error:
        if isinstance(stream, str):  # rendering moves lines, so their text says more than a number
            lines = stream.split("\n")
            marks = filter(None, (error.context_mark, error.problem_mark))
            near = {lines[m.line].strip()[:80]: None for m in marks if m.line < len(lines)}
            error.note = ",".join(f" near {line!r}" for line in near if line)
        raise


def reason(error: BaseException) -> str:
    """Why rendering failed. conda-build 26.3 hides a YAML error behind a TypeError of its own."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, yaml.MarkedYAMLError):
            return f"invalid YAML{cause.note or ''}: {cause.problem}"
        cause = cause.__context__
    return str(error) or type(error).__name__


def evened_config(path: str, *args: Any, **kwargs: Any) -> Any:
    """A variant file with uneven zips noted and cut, so that its other faults show as well."""
    try:
        spec = _parse_config_file(path, *args, **kwargs)
    except yaml.MarkedYAMLError as error:
        error.note = f" in {os.path.relpath(path)}{error.note or ''}"
        raise
    for group in zip_groups(spec):
        lengths = {key: len(utils.ensure_list(spec[key])) for key in group if key in spec}
        if len(set(lengths.values())) > 1:
            uneven.append({"file": path, "lengths": lengths})
            for key in lengths:
                spec[key] = utils.ensure_list(spec[key])[: min(lengths.values())]
    return spec


def unsolved(function: Callable[..., Any]) -> Callable[..., Any]:
    """Some of conda-build's renderings solve an environment, whatever they were asked."""
    return lambda *args, **kwargs: function(*args, **kwargs | {"bypass_env_check": True})


def any_version(pin: Callable[..., str]) -> Callable[..., str]:
    """Unsolved, a pin is a bare name, and a build string after it would pass for a version."""

    def pinned(*args: Any, **kwargs: Any) -> str:
        spec = pin(*args, **kwargs)
        if kwargs.get("exact"):
            pinned_exactly.add(spec.split()[0])
        return spec if " " in spec else f"{spec} *"

    return pinned


def remember_repeated_work() -> None:
    """conda-build decodes and compiles the same text several times for each variant."""
    compiled: dict[object, Any] = {}
    compile_template = jinja2.Environment.compile

    def compile_once(environment: Any, source: Any, *args: Any, **kwargs: Any) -> Any:
        key = (source, args, environment.undefined, *kwargs.items())
        if key not in compiled:
            compiled[key] = compile_template(environment, source, *args, **kwargs)
        return compiled[key]

    jinja2.Environment.compile = compile_once  # type: ignore[method-assign,assignment]
    if hasattr(metadata, "UnicodeDammit"):
        metadata.UnicodeDammit = functools.cache(metadata.UnicodeDammit)
    sys.modules["lief"] = None  # type: ignore[assignment]  # slow to import, optional, and unused here
    gc.freeze()


def zip_groups(spec: dict[str, Any]) -> list[list[str]]:
    """`zip_keys` holds one group, or a list of them."""
    groups = [group for group in spec.get("zip_keys") or [] if group]
    return [groups] if groups and isinstance(groups[0], str) else groups


def varying_keys(spec: dict[str, Any], most: int) -> list[list[str]]:
    """The keys with several values, zipped ones together. Too many combinations are refused."""
    groups = zip_groups(spec)
    fixed = {"zip_keys", "extend_keys", *variants.DEFAULT_VARIANTS["extend_keys"]}
    fixed.update(*groups, spec.get("extend_keys", ()))
    groups = groups + [[key] for key in spec if key not in fixed]
    groups = [g for g in groups if isinstance(spec.get(g[0]), list) and len(spec[g[0]]) > 1]
    if (count := math.prod(len(spec[group[0]]) for group in groups)) > most:
        raise RefusedError(f"its variant keys give {count} combinations; the limit is {most}")
    return groups


def describe(meta: Any, recipe: str, packaged: bool) -> dict[str, Any]:
    """The fields of hetval's `Output`."""

    def specs(values: Any) -> list[str]:
        return [utils.ensure_valid_spec(str(spec)) for spec in utils.ensure_list(values) if spec]

    def listed(field: str) -> list[Any]:
        return [value for value in utils.ensure_list(meta.get_value(field, [])) if value]

    def portable(text: str) -> str:
        return text.replace(meta.config.croot, "").replace(meta.path or meta.config.croot, "")

    def document(value: Any) -> Any:
        if isinstance(value, dict):
            return {k: document(v) for k, v in value.items() if k not in ("requirements", "extra")}
        if isinstance(value, list):
            return list(map(document, value))
        return portable(str(value)).replace(recipe, "")

    meta.final = True  # gives the build string its hash
    variant = meta.config.variant
    exports = meta.get_value("build/run_exports") or {}
    exports = exports if isinstance(exports, dict) else {"weak": exports}
    passed = (entry.partition("=") for entry in listed("build/script_env"))
    own = (meta.get_rendered_output(meta.name()) or {}) if meta.is_output else {}
    is_whole = not (meta.is_output or meta.meta.get("outputs"))
    run = specs(listed("requirements/run"))
    return {
        "name": meta.name(),
        "version": meta.version(),
        "build_string": meta.build_id(),
        "build_number": int(meta.build_number() or 0),
        "keys": {key: str(variant[key]) for key in meta.get_used_vars() if key in variant},
        "config": variant,
        "build": specs(listed("requirements/build")),
        "host": specs(listed("requirements/host")),
        "run": run,
        "run_constraints": specs(listed("requirements/run_constrained")),
        "run_exports": {kind: specs(values) for kind, values in exports.items()},
        "ignored_exports": listed("build/ignore_run_exports"),
        "ignored_exporters": listed("build/ignore_run_exports_from"),
        "noarch": bool(meta.noarch),
        "script": portable("\n".join(map(str, listed("build/script")))),
        "script_env": {name: portable(text or os.getenv(name, "")) for name, _, text in passed},
        "sources": meta.get_section("source"),
        "test": specs(listed("test/requires")),
        "downstreams": listed("test/downstreams"),
        "packaged": packaged,
        "exact": [spec.split()[0] for spec in run if spec.split()[0] in pinned_exactly],
        "installs": bool(
            listed("build/script")
            or own.get("script")
            or own.get("files")
            or (is_whole and os.path.exists(f"{recipe}/build.sh"))
        ),
        "document": document({**meta.meta, "output": own}),
    }


def render_with(request: dict[str, Any], files: list[str]) -> dict[str, Any]:
    """Every output of the recipe under these variant files."""
    system, _, machine = request["build_platform"].partition("-")
    crossed = request["platform"] != request["build_platform"]
    config = Config(
        platform=system,
        arch=machine,
        variant={"target_platform": request["platform"]} if crossed else None,
        croot=request["croot"],
        ignore_system_variants=True,
        verbose=False,
        set_build_id=False,  # or a rendered $PREFIX would hold the time
        channel_urls=request["channels"],
        **{"variant_config_files" if request["feedstock"] else "exclusive_config_files": files},
    )
    config.host_subdir = request["platform"]  # which the variant files' selectors go by
    try:
        spec, _ = variants.get_package_combined_spec(request["recipe"], config)
    except ValueError as error:
        raise ConfigError(str(error)) from error
    varying = varying_keys(spec, request["most_combinations"])
    tops = render.render_recipe(request["recipe"], config=config, bypass_env_check=True)
    split = [top[0] for top in tops if top[0].meta.get("outputs") and not top[0].skip()]
    outputs = [
        describe(meta, request["recipe"], packaged=True)
        for meta, _, _ in render.render_metadata_tuples(
            tops, config=config, finalize=False, bypass_env_check=True
        )
        if not meta.skip()
    ]
    if outputs:
        outputs += [describe(meta, request["recipe"], packaged=False) for meta in split]
    return {"name": tops[0][0].name() if tops else "", "outputs": outputs, "varying": varying}


def main(request_file: str, answer_file: str) -> None:
    """Answer for each list of variant files in the request."""
    yaml.load, variants.parse_config_file = bounded_load, evened_config
    jinja_context.pin_subpackage = any_version(jinja_context.pin_subpackage)
    jinja_context.pin_compatible = any_version(unsolved(jinja_context.pin_compatible))
    jinja_context.resolved_packages = unsolved(jinja_context.resolved_packages)
    os.environ["CPU_COUNT"] = "1"  # so that every machine renders the same text
    remember_repeated_work()
    request = json.loads(Path(request_file).read_text(encoding="utf-8"))
    answer: dict[str, Any] = {"uneven": uneven, "renders": []}
    try:
        answer["renders"] = [render_with(request, files) for files in request["configs"]]
    except ConfigError as error:
        answer["config_error"] = str(error)
    except (Exception, SystemExit) as error:  # whatever the recipe's Jinja or YAML raises
        answer["error"] = reason(error)
    Path(answer_file).write_text(json.dumps(answer, default=sorted), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
