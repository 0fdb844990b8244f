"""Different builds under one file name."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from hetval.model.packager import Packager
from hetval.model.recipe import Output, Rendering
from hetval.model.report import Finding, Place
from hetval.model.rule import Rule

FILENAME_COLLISION = Rule(
    "filename-collision",
    "matrix",
    "Two variants would produce one file name",
    "The later build replaces the earlier, so a variant is lost without a word. It happens when "
    "a hand-written build string leaves out a key. An output that several variants share, with "
    "the same values for all the keys that it uses, is no collision. `publish` reports it too, "
    "when the channel holds other bytes under the name.",
    "Put h{{ PKG_HASH }} or the missing key into the build string. For a channel that has the "
    "name already, raise the build number.",
)


def check_file_names(
    renderings: Mapping[str, Rendering], packager: Packager, place: Place
) -> Iterator[Finding]:
    """Judge one recipe's variants, given by id."""
    by_name: dict[str, list[tuple[str, Output]]] = defaultdict(list)
    for variant_id, rendering in renderings.items():
        for output in rendering.packages:
            name = f"{output.name}-{output.version}-{output.build_string}"
            by_name[name].append((variant_id, output))
    for name, builds in by_name.items():
        outputs = [output for _, output in builds]
        keys = sorted({key for output in outputs for key in output.keys})
        differing = ", ".join(k for k in keys if len({o.keys.get(k) for o in outputs}) > 1)
        if differing:
            finding = FILENAME_COLLISION.finding(
                outputs[0].name,
                f"Variants that differ in {differing} would get the same file name",
                evidence=[name],
                fix=f"Put the hash (`{packager.say('hash')}`), or {differing}, into "
                "`build: string:`.",
                place=place,
            )
            yield replace(finding, variants=tuple(variant_id for variant_id, _ in builds))
