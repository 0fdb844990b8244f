"""A feedstock's .ci_support files, read as conda-smithy writes them, without the recipe."""

import itertools
import math
import re
from collections.abc import Iterator
from pathlib import Path

from hetval import yamlfile
from hetval.ecosystems.conda.builder import MOST_VARIANTS
from hetval.ecosystems.conda.recipes import read_text
from hetval.errors import InputError

_TARGET = re.compile(r"""^target_platform:\s*[-\[]?\s*["']?(\w+-\w+)""", re.MULTILINE)


def platform_of(config: Path) -> str:
    """Its `target_platform`, or else the start of its name."""
    if stated := _TARGET.search(read_text(config)):
        return stated[1]
    system, _, rest = config.stem.partition("_")
    machine = re.match("(32|64|aarch64|ppc64le|s390x|riscv64|arm64|wasm32)?", rest)
    return f"{system}-{(machine and machine[0]) or '64'}"


def combinations(config: Path) -> Iterator[dict[str, str]]:
    """Each set of values that one job builds, such as one for each Python."""
    written = yamlfile.load(config, strings=True)
    written = written if isinstance(written, dict) else {}
    columns = {
        key: values
        for key, values in written.items()
        if isinstance(values, list) and values and all(isinstance(one, str) for one in values)
    }
    zipped = [group for group in written.get("zip_keys") or () if isinstance(group, list)]
    groups = [[key for key in columns if key in group] for group in zipped]
    groups += [[key] for key in columns if not any(key in group for group in zipped)]
    choices = [
        [dict(zip(keys, row, strict=True)) for row in zip(*map(columns.get, keys), strict=False)]
        for keys in filter(None, groups)
    ]
    if math.prod(map(len, choices)) > MOST_VARIANTS:
        raise InputError(f"{config} has more than the limit of {MOST_VARIANTS} variants")
    for parts in itertools.product(*choices):
        yield {key: value for part in parts for key, value in part.items()}
