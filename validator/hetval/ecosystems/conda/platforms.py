"""conda's platforms: which ones a run looks at, and what can be done for each on this machine."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from hetval import yamlfile
from hetval.ecosystems.conda.feedstock import platform_of
from hetval.ecosystems.conda.solver import PLATFORM
from hetval.errors import InputError, suggestion
from hetval.groups import distinct
from hetval.model.recipe import Recipe
from hetval.model.request import Request

KNOWN = ("linux-64", "linux-aarch64", "linux-ppc64le", "osx-64", "osx-arm64", "win-64")
ALL = "all"


def offered_by(recipes: Iterable[Recipe]) -> tuple[str, ...]:
    """The platforms of the feedstocks' configs. Any other recipe has the usual ones."""
    return distinct(*(map(platform_of, r.configs) if r.feedstock else KNOWN for r in recipes))


def chosen_platforms(recipes: Sequence[Recipe], request: Request) -> tuple[str, ...]:
    """Those asked for, or else those that the selection names, or else this machine's."""
    known = distinct(KNOWN, [PLATFORM], offered_by(recipes))
    asked = [name.replace("_", "-") for name in request.platforms]
    if unknown := [name for name in asked if name not in (*known, ALL)]:
        hint = suggestion(unknown[0], (*known, ALL))
        raise InputError(f"--platform: there is no platform {unknown[0]!r}; {hint}")
    if ALL in asked:
        return offered_by(recipes)
    selected = {(key.lower(), value.lower().removesuffix(".yaml")) for key, value in request.select}
    named = [name for name in known if ("platform", name) in selected]
    configs = (file for recipe in recipes if recipe.feedstock for file in recipe.configs)
    named += [platform_of(file) for file in configs if ("config", file.stem.lower()) in selected]
    return distinct(asked or named or [PLATFORM])


def for_platform(recipe: Recipe, platform: str) -> Recipe:
    """The recipe as it is rendered for one platform."""
    own = (file for file in recipe.configs if not recipe.feedstock or platform_of(file) == platform)
    builds_on = PLATFORM if platform == PLATFORM else _build_platform(recipe, platform)
    return replace(recipe, configs=tuple(own), platform=platform, build_platform=builds_on)


def _build_platform(recipe: Recipe, platform: str) -> str:
    """A feedstock builds natively unless its conda-forge.yml says otherwise."""
    settings = Path(recipe.folder.resolve().parent, "conda-forge.yml")
    if not (recipe.feedstock and settings.is_file()):
        return PLATFORM if platform.startswith("linux") else platform
    stated = yamlfile.load(settings, strings=True)
    crossed = stated.get("build_platform") if isinstance(stated, dict) else None
    name = crossed.get(platform.replace("-", "_")) if isinstance(crossed, dict) else None
    return name if (name := str(name).replace("_", "-")) in KNOWN else platform


def is_readable(platform: str) -> bool:
    """Whether its binaries are ELF or Mach-O."""
    return platform.startswith(("linux", "osx"))
