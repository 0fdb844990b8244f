"""Different builds under one file name."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from hetval.groups import distinct, group
from hetval.model.packager import Packager
from hetval.model.recipe import Output, Recipe, Rendering
from hetval.model.report import Finding, Place
from hetval.model.rule import Rule

FILENAME_COLLISION = Rule(
    "filename-collision",
    "matrix",
    "Two variants would produce one file name",
    "The later build replaces the earlier, so a variant is lost without a word. It happens when "
    "a hand-written build string leaves out a key, such as one of an output that a metapackage "
    "pins exactly. An output that several variants share, with "
    "the same values for all the keys that it uses, is no collision. Where the channel holds other "
    "bytes under the name, `validate --against` warns and `publish` refuses.",
    "Put h{{ PKG_HASH }} or the missing key into the build string. For a channel that has the "
    "name already, raise the build number.",
)


def check_file_names(
    renderings: Mapping[str, Rendering], where: Callable[[Recipe], tuple[Packager, Place]]
) -> Iterator[Finding]:
    """Judge one platform's variants, given by id. `where` finds a recipe's build string."""
    builds = [(name, one, output) for name, one in renderings.items() for output in one.packages]
    for file, same in group(builds, lambda build: _file_name(build[2])).items():
        recipes = distinct(str(rendering.recipe.file) for _, rendering, _ in same)
        uses = [_keys_used(output, rendering) for _, rendering, output in same]
        keys = sorted({key for used in uses for key in used})
        differing = ", ".join(key for key in keys if len({used.get(key) for used in uses}) > 1)
        if not (differing or recipes[1:]):
            continue
        packager, place = where(same[0][1].recipe)
        message = f"Variants that differ in {differing} would get the same file name"
        fix = f"Put the hash (`{packager.say('hash')}`), or {differing}, into `build: string:`."
        if all(output.keys == same[0][2].keys for _, _, output in same):
            message += ", though each pins its own build of another output"
            fix = f"Put {differing} into its `build: string:`; no hash holds another output's keys."
        if recipes[1:]:
            message, fix = f"{' and '.join(recipes)} give the same file name", "Keep one of them."
        finding = FILENAME_COLLISION.finding(
            same[0][2].name, message, evidence=[file], fix=fix, place=place
        )
        yield replace(finding, variants=distinct(name for name, _, _ in same))


def _file_name(output: Output) -> str:
    return f"{output.name}-{output.version}-{output.build_string}"


def _keys_used(output: Output, rendering: Rendering) -> dict[str, str]:
    """Its own, and those of the builds that it pins exactly."""
    pinned = [
        other.keys
        for other in rendering.packages
        if {other.name, f"{other.name} {other.build_string}"}.intersection(output.exact)
        and all(other.keys.get(key, value) == value for key, value in output.keys.items())
    ]
    theirs = group((item for keys in pinned for item in keys.items()), lambda item: item[0])
    joined = {key: ",".join(sorted({v for _, v in items})) for key, items in theirs.items()}
    return joined | dict(output.keys)
