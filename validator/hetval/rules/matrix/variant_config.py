"""Mistakes in conda_build_config.yaml."""

import re
from collections.abc import Collection, Iterator, Mapping

import yaml

from hetval.model.report import Finding, Place
from hetval.model.rule import Rule

VARIANT_CONFIG = Rule(
    "variant-config",
    "matrix",
    "Uneven or null zip_keys, or a key that conda-build silently drops",
    "Keys in one zip_keys group need equally many values; rattler-build passes over one that has "
    "none, and both builders take `null` for text. conda-build reads `key: [a, b]` as a "
    "selector and drops the values, so the variants are never built. A key with several values "
    "that no recipe uses gives no variants either, and is a warning.",
    "Write lists in block style, and give zipped keys one value for each column.",
)

# conda-build takes brackets that end a line for a selector, even without a `#` before them.
_FLOW_LIST = re.compile(
    r"\s*(?:(?P<key>[\w.-]+)\s*:|-)\s*\[(?P<values>[^\[\]#]*[^\[\]#\s])\s*\]\s*"
)


def check_flow_lists(file: str, text: str) -> Iterator[Finding]:
    """Find the lists that conda-build would lose."""
    for number, line in enumerate(text.splitlines(), 1):
        if match := _FLOW_LIST.fullmatch(line):
            what = f"`{match['key']}`" if match["key"] else "this list"
            values = ", ".join(f"`- {value.strip()}`" for value in match["values"].split(","))
            yield VARIANT_CONFIG.finding(
                file,
                f"conda-build reads the brackets as a selector and silently drops {what}",
                evidence=[line.strip()],
                fix=f"Write one value on each line: {values}.",
                place=Place(file, number),
            )


def check_zipped_keys(file: str, text: str, defined: Collection[str]) -> Iterator[Finding]:
    """Find the zipped keys that are null. `defined` are those that other files give values."""
    try:
        document = yaml.compose(text, yaml.SafeLoader) if "zip_keys" in text else None
    except (yaml.YAMLError, RecursionError):  # the builder says why
        return
    entries = document.value if isinstance(document, yaml.MappingNode) else ()
    values = {str(key.value): value for key, value in entries}
    names = (name for group in _items(values.get("zip_keys")) for name in _items(group) or [group])
    for name in (name for name in names if isinstance(name, yaml.ScalarNode)):
        given = values.get(name.value)
        items = [given] if isinstance(given, yaml.ScalarNode) and given.value else _items(given)
        place = Place(file, (given or name).start_mark.line + 1)
        if not items and name.value not in defined and "# [" not in text:
            yield VARIANT_CONFIG.finding(
                file,
                f"`{name.value or 'null'}` is in zip_keys and has no values, so it zips nothing",
                fix="Give it one value for each column of its group, or take it out of zip_keys.",
                place=place,
            )
        elif any(item.tag.endswith(":null") and item.value for item in items):
            yield VARIANT_CONFIG.finding(
                file,
                f"The zipped key `{name.value}` has a null, which the builders take as text",
                fix='Write `""` for an empty value, or `None` as conda-forge does.',
                severity="warning",
                place=place,
            )


def _items(node: yaml.Node | None) -> list[yaml.Node]:
    return node.value if isinstance(node, yaml.SequenceNode) else []


def uneven_zip(lengths: Mapping[str, int], place: Place) -> Finding:
    """`lengths` has the number of values of each key in one group."""
    return VARIANT_CONFIG.finding(
        place.file or "",
        f"The zip_keys group of {', '.join(lengths)} has lists of different lengths",
        evidence=[f"{key}: {count} values" for key, count in lengths.items()],
        fix=f"Give each of these keys {max(lengths.values())} values, repeating one if need be.",
        place=place,
    )


def unused_key(key: str, place: Place) -> Finding:
    """A key with several values that makes no variants."""
    return VARIANT_CONFIG.finding(
        place.file or "",
        f"`{key}` has several values but no recipe uses it, so only one is built",
        fix=f"Use `{{{{ {key} }}}}` or `${{{key}}}` in a recipe, check its spelling, or remove it.",
        severity="warning",
        place=place,
    )


def refused_config(reason: str, place: Place) -> Finding:
    """Any other variant file that the builder rejects."""
    return VARIANT_CONFIG.finding(
        place.file or "",
        "The builder rejects the variant configuration",
        evidence=[line.strip()[:300] for line in reason.splitlines() if line.strip()],
        fix="Correct the keys named above; every key in `zip_keys` needs values of its own.",
        place=place,
    )
