"""The hetval.yaml files that apply to a recipe: its own, and those above it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from hetval.files import folders_up, refuse_misspelt
from hetval.git import repository
from hetval.groups import group
from hetval.model.variant import Variant
from hetval.policy import FILE_NAME, Policy, load_policy
from hetval.rules.catalog import all_rules


class Layer(NamedTuple):
    """One file, and the ids of the variants that it applies to."""

    policy: Policy
    ids: list[str]
    whole: bool  # every recipe below it is in the matrix


def policy_folders(recipe: Path, named: Path) -> list[Path]:
    """Nearest first, up to the repository's root. Without one, up to the folder that was named."""
    folder, top = Path(os.path.abspath(recipe)).parent, Path(os.path.abspath(named))
    above = top if top in folder.parents else folder.parent
    return folders_up(folder, repository(folder) or above.resolve())


def find_layers(variants: Sequence[Variant], named: Path) -> list[Layer]:
    """Every file that applies, each before those above it."""
    users: dict[Path, list[str]] = {}
    for recipe, same in group(variants, lambda variant: Path(variant.recipe)).items():
        for folder in policy_folders(recipe, named):
            refuse_misspelt(folder, [FILE_NAME])
            if os.path.lexists(folder / FILE_NAME):
                users.setdefault(folder / FILE_NAME, []).extend(variant.id for variant in same)
    top = Path(os.path.abspath(named if named.is_dir() else named.parent))
    return [
        Layer(load_policy(_shown(file, named), all_rules()), users[file], top in file.parents)
        for file in sorted(users, key=lambda file: -len(file.parts))
    ]


def by_variant(variants: Sequence[Variant], layers: Sequence[Layer]) -> Mapping[str, Policy]:
    """Waivers and exports add up. Of any other setting, the nearest counts."""
    policies = dict.fromkeys((variant.id for variant in variants), Policy())
    for layer in layers:
        for name in layer.ids:
            own = policies[name]
            policies[name] = _inheriting(own, layer.policy) if own.path else layer.policy
    return policies


def _inheriting(own: Policy, above: Policy) -> Policy:
    limits = own if "limits" in own.lines else above
    return replace(
        own,
        exports={**above.exports, **own.exports},
        default=own.default or above.default,
        machines=(own if "machines" in own.lines else above).machines,
        same_abi=(own if "same-abi" in own.lines else above).same_abi,
        build_minutes=limits.build_minutes,
        test_minutes=limits.test_minutes,
        waivers=own.waivers + above.waivers,
        lines={key: 1 for key in ("limits", "same-abi", "machines") if key in above.lines}
        | dict(own.lines),
    )


def _shown(file: Path, named: Path) -> Path:
    return file if named.is_absolute() else Path(os.path.relpath(file))
