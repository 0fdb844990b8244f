"""The list of GPU architectures that one variant's build is given."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from rattler import RepoDataRecord

from hetval.analysis.shell_path import Step, Walk
from hetval.analysis.shell_syntax import UNKNOWN
from hetval.analysis.shell_values import Lookup
from hetval.ecosystems.conda.recipes import locate, locate_key, read_text
from hetval.ecosystems.conda.solver import fetch, unpacked
from hetval.errors import InputError, UnavailableError
from hetval.groups import group
from hetval.knowledge.nvidia import parse_archs
from hetval.model.gpu import Arch
from hetval.model.recipe import Output, Rendering
from hetval.model.report import NOWHERE, Place

# `cuda_arch_version` is the oldest GPU that a variant admits, and no list.
_NAME = r"(?i:\w*(?:cuda|gpu)_?arch(?!\w*version)\w*)"
_SETTING = re.compile(rf"(?<!\w)({_NAME})(?::\w+)?=\s*(\S*(?: +(?:\d|sm_|compute_)\S*)*)")
_GENCODE = re.compile(r"(?:-gencode|--generate-code)[= ]+arch=\S+|-arch[= ]sm_\S+")
_CMAKES = re.compile(r"CMAKE_CUDA_ARCHITECTURES|CUDAARCHS")  # to these, `80` is PTX too
_BUILDS = re.compile(r"\0|(c?make|ninja|meson|pip|python|nvcc|configure|bazel|cargo)[\d.]*")
_IDLE = ("echo", "printf", "sed", "grep", "[[", "[", "test")
_DEFAULTS = ("CUDAARCHS", "TORCH_CUDA_ARCH_LIST", "CF_TORCH_CUDA_ARCH_LIST", "NVCC_GENCODE")
_OUTPUT = re.compile(r"(?m)^ *- (?:name|package):")
_SCRIPT = re.compile(
    r"""(?m)^[ -]*(?:script|file): *['"]?([\w.-]+)['"]? *(?:# *\[(?:unix|linux|not win)\] *)?$"""
)
_INLINE = ""  # the name of a script that stands in the recipe file


class Stated(NamedTuple):
    """A list and its place, or why there is none."""

    archs: tuple[Arch, ...]
    place: Place = NOWHERE
    why: str = ""


class _Mention(NamedTuple):
    name: str
    text: str
    place: Place
    certain: bool


def stated(rendering: Rendering, defaults: Mapping[str, str] | None = None) -> Stated:
    """The one list that holds for certain, or that does if the build heeds these `defaults`."""
    scripts = {file.name: read_text(file) for file in sorted(rendering.recipe.folder.glob("*.sh"))}
    code = "\n".join([*scripts.values(), *(output.script for output in rendering.outputs)])
    for settings in (rendering.keys, *(output.script_env for output in rendering.outputs)):
        for name, value in settings.items():
            is_list = re.fullmatch(_NAME, name) and not re.search(rf"(?<![\w-]){name}\+?=", code)
            if is_list and (archs := _parsed(value, to_cmake=True)):
                return Stated(archs, locate_key(name, rendering))
    mentions = [*_mentions(rendering, scripts, defaults or {})]
    mentions = [m for m in mentions if UNKNOWN in m.text or _parsed(m.text) is not None]
    if not mentions and (usual := (defaults or {}).get("CUDAARCHS")):
        return Stated(_parsed(usual, to_cmake=True) or ())
    return _agreed(mentions)


def activation(build_tools: Sequence[RepoDataRecord]) -> dict[str, str]:
    """The lists that nvcc's package exports to a build that has none."""
    records = [record for record in build_tools if record.name.normalized.startswith("cuda-nvcc_")]
    with suppress(UnavailableError):
        fetch(records[:1])
    outside = {"CONDA_BUILD": "1"} | dict.fromkeys(_DEFAULTS)
    found: dict[str, str | None] = {}
    for file in (f for r in records[:1] for f in unpacked(r).glob("etc/conda/activate.d/*.sh")):
        walk = Walk(lambda name: outside.get(name, UNKNOWN), {_INLINE: read_text(file)})
        list(walk.steps(_INLINE))
        found |= walk.variables
    return {name: text for name in _DEFAULTS if (text := found.get(name))}


def _agreed(mentions: Sequence[_Mention]) -> Stated:
    """Lists that name the same GPUs in several notations promise what they all do."""
    by_text = group(mentions, lambda mention: mention.text)
    lists = []
    for text, (first, *_) in by_text.items():
        if UNKNOWN in text or not any(mention.certain for mention in by_text[text]):
            return Stated((), first.place, f"only running the script would tell {first.name}")
        to_cmake = any(_CMAKES.fullmatch(mention.name) for mention in by_text[text])
        if not (archs := _parsed(text, to_cmake)):
            return Stated((), first.place, f"{first.name} is `{text}`, which the build resolves")
        lists.append(set(archs))
    if not lists:
        return Stated((), why="the recipe states no list of them")
    if len({frozenset(arch.number for arch in archs) for archs in lists}) > 1:
        return Stated((), why=f"the recipe states several lists: {' and '.join(by_text):.200}")
    common = tuple(sorted(set.intersection(*lists)))
    why = "" if common else "the recipe states lists that share no code"
    return Stated(common, mentions[0].place, why)


def _parsed(text: str, to_cmake: bool = False) -> tuple[Arch, ...] | None:
    """Nothing for text that is no list. `all` and `native` are lists of unknown content."""
    with suppress(InputError):
        if text.lower() not in ("", "none", "off"):
            return parse_archs(text, "both" if to_cmake else "real")
    return None


def _mentions(
    rendering: Rendering, scripts: Mapping[str, str], defaults: Mapping[str, str]
) -> Iterator[_Mention]:
    """What the outputs' scripts say. Any other script of the recipe may be run too."""
    named, followed = set(_entry_points(rendering)), set()
    builds = {name: text for name, text in scripts.items() if "test" not in name}
    for output in rendering.outputs:
        outside = _environment(rendering, output, defaults)
        for name in (_INLINE, *sorted(named & builds.keys())):
            walk = Walk(outside, {**scripts, _INLINE: output.script})
            yield from _said(walk, name, rendering)
            followed.update(walk.followed)
    # One that is named and was not followed is called only by other variants.
    code = "\n".join(scripts.get(name, output.script) for name in followed)
    for name in (name for name in builds if name not in followed and name not in code):
        said = _said(Walk(outside, scripts), name, rendering)
        yield from (mention._replace(certain=False) for mention in said)


def _entry_points(rendering: Rendering) -> Iterator[str]:
    """The script files that the builder starts for this variant."""
    if not all(output.script for output in rendering.outputs):
        yield "build.sh"
    names = {output.name for output in rendering.outputs}
    top, *outputs = _OUTPUT.split(read_text(rendering.recipe.file))
    kept = (text for text in outputs if "skip:" not in text or names & {*text.split()[:2]})
    yield from _SCRIPT.findall("\n".join([top, *kept]))


def _environment(rendering: Rendering, output: Output, defaults: Mapping[str, str]) -> Lookup:
    """The variables that a build script starts with."""
    known = {"target_platform": rendering.recipe.platform or UNKNOWN}
    known |= {"CONDA_BUILD": "1", **defaults, **rendering.keys}
    if known["target_platform"].startswith("linux-"):
        known["OSTYPE"] = "linux-gnu"
    known |= {name: text or UNKNOWN for name, text in output.script_env.items()}

    def lookup(name: str) -> str | None:
        # Names in lower case are variant keys, but for a few of the builder's and the compilers'.
        is_unset = name.islower() and not name.endswith(("_platform", "_alias"))
        return known.get(name, None if is_unset and name not in output.config else UNKNOWN)

    return lookup


def _said(walk: Walk, script: str, rendering: Rendering) -> Iterator[_Mention]:
    """The lists in commands, and those that variables hold when something is built."""
    held: dict[str, list[_Mention]] = {}
    for step in walk.steps(script):
        own = [] if step.words[0] in _IDLE else list(_in_step(step, rendering))
        if step.assigns and step.certain:
            held[step.words[0].partition("=")[0]] = own
            continue
        program = next((word for word in step.words if "=" not in word), "")
        if _BUILDS.fullmatch(program.rpartition("/")[2]):
            yield from _still(held, walk)
        yield from own
    yield from _still(held, walk)


def _still(held: Mapping[str, Sequence[_Mention]], walk: Walk) -> Iterator[_Mention]:
    for name, mentions in held.items():
        value = walk.lookup(name)
        if value is not None:
            yield from (m._replace(certain=value != UNKNOWN) for m in mentions)


def _in_step(step: Step, rendering: Rendering) -> Iterator[_Mention]:
    found = [item for word in step.words for item in _SETTING.findall(word)]
    if options := _GENCODE.findall(" ".join(step.words)):
        found = [(name, text) for name, text in found if not text.startswith("-")]
        found.append(("nvcc's options", " ".join(options)))
    for name, text in found:
        if step.script == _INLINE:
            place = locate(f"{_NAME}|{_GENCODE.pattern}", [rendering.recipe.file])
        else:
            place = Place(str(rendering.recipe.folder / step.script), step.line)
        yield _Mention(name.removeprefix("D"), text, place, step.certain)
