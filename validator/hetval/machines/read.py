"""Machines from what a user gives: `here`, KEY=VALUE pairs, a mapping or a file."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from hetval.errors import InputError, canonical, suggestion
from hetval.groups import group
from hetval.machines import values
from hetval.machines.write import FORMAT, FORMAT_KEY, to_data
from hetval.model.machine import HERE, Machine

KEYS = (*values.SEVERAL, *values.ONE, "libraries")
_SPELLINGS = {
    "gpus": "gpu",
    "pagesize": "page-size",
    "libstdc++": "libstdcxx",
    "glibcxx": "libstdcxx",
}
_LEFT_OUT = ("~", "null")
_FROM_SRUN = re.compile(rb'(?m)^(?: *\d+: )?(\{"%b".*\})\r?$' % FORMAT_KEY.encode())


def machines_from(text: str, folder: Path = Path()) -> list[Machine]:
    """What `--on` takes. A file, which is looked for from `folder`, may hold several."""
    path, text = folder / os.path.expanduser(text), text.strip()
    if text.lower() == HERE.name:
        return [HERE]
    if os.path.exists(path) and not os.path.isdir(path):
        return _in_file(path, text)
    if "=" not in text and re.search(r"/|\.(json|ya?ml)$", text, re.I):
        raise InputError(f"{path}: there is no such file; `hetval machine -o FILE` writes one")
    return [described(_pairs(text), text, f"the machine {text!r:.100}")]


def described(keys: Mapping[str, Any], name: str, source: str) -> Machine:
    """From keys with text as typed, or lists of it. A message starts with `source`."""
    fields: dict[str, values.Fields] = {}
    # The format first: a later one may have other keys.
    for typed, value in sorted(keys.items(), key=lambda item: item[0] != FORMAT_KEY):
        key = canonical(str(typed)).replace(" ", "-")
        key = _SPELLINGS.get(key, key)
        line = f":{keys.lines[typed]}" if hasattr(keys, "lines") else ""
        try:
            if key in fields:
                raise ValueError(f"'{key}' is given twice")
            fields[key] = _fields(key, value)
        except ValueError as error:
            raise InputError(f"{source}{line}: {error}") from None
    machine = _joined(name, fields, source)
    if machine == Machine(machine.name):
        raise InputError(f"{source}: it describes nothing; give keys such as gpu, cpu or glibc")
    return machine


def _pairs(text: str) -> dict[str, list[str]]:
    """A word without a key is the name of a GPU or a CPU, or else a further value of the last."""
    pairs: dict[str, list[str]] = {}
    key = ""
    for word in re.split(r"[,;]|\s+(?=[\w+-]+=)", re.sub(r"\s*=\s*", "=", text)):
        typed, equals, value = word.strip().rpartition("=")
        if equals or value:
            key = typed.lower() if equals else _key_of(value, key)
            pairs.setdefault(key, []).append(value)
    return pairs


def _key_of(word: str, last: str) -> str:
    for key in ("gpu", "cpu") if re.match("[A-Za-z]", word) else ():
        with suppress(ValueError):
            _fields(key, word)
            return key
    if word.lower() == HERE.name or os.path.isfile(word):
        raise InputError(f"{word!r:.60} is a whole machine: give it an --on of its own")
    if last in values.SEVERAL:
        return last
    raise InputError(
        f"{word!r:.60} is no machine: give `here`, a file from `hetval machine`, or pairs such as "
        "gpu=h100,driver=535.104.05,cpu=zen2,glibc=2.28,page-size=64k"
    )


def _fields(key: str, value: object) -> values.Fields:
    if key == canonical(FORMAT_KEY):
        if str(value).strip() != str(FORMAT):
            raise ValueError(f"its format is {value!r:.20}; this release of hetval reads {FORMAT}")
        return {}
    if key not in KEYS:
        raise ValueError(f"unknown key {key!r:.60}; {suggestion(key, KEYS)}")
    if value in _LEFT_OUT:
        return {}
    if key == "libraries":
        if isinstance(value, dict):
            return values.libraries({name: _texts(name, each) for name, each in value.items()})
        return values.libraries(dict.fromkeys(_split(_texts(key, value)), ()))
    texts = _texts(key, value)
    if key in values.SEVERAL:
        return values.SEVERAL[key](_split(texts))
    if len(texts) != 1:
        raise ValueError(f"'{key}' takes one value; describe each machine by itself")
    return values.ONE[key](texts[0])


def _texts(key: str, value: object) -> list[str]:
    items: list[Any] = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise ValueError(f"'{key}' must be plain text, or a list of it")
    if not all(item.strip() for item in items):
        raise ValueError(f"'{key}' has no value; give it one, or leave it out")
    return [" ".join(item.split()) for item in items]


def _split(texts: Iterable[str]) -> list[str]:
    return [part.strip() for text in texts for part in text.split(",") if part.strip()]


def _joined(name: str, by_key: Mapping[str, values.Fields], source: str) -> Machine:
    """`features` adds to those of the `cpu`, and `libraries` to `libstdcxx`."""
    fields: values.Fields = {"name": name}
    for own in (by_key[key] for key in KEYS if key in by_key):
        if own.get("processor") and fields.get("processor", own["processor"]) != own["processor"]:
            raise InputError(f"{source}: its 'cpu' is not of its 'processor', {own['processor']}")
        both = (key for key in ("features", "libraries") if key in own and key in fields)
        fields |= own | {key: fields[key] | own[key] for key in both}
    if fields.get("driver") == () and "cuda" in fields:
        raise InputError(f"{source}: it has no driver, so it can't offer a CUDA version")
    return Machine(**fields)


def _in_file(path: Path, name: str) -> list[Machine]:
    """JSON is read as YAML, so that 2.30 stays as typed. srun leaves one line for each task."""
    from hetval import yamlfile

    with path.open("rb") as file:
        data = file.read(yamlfile.MAX_BYTES + 1)
    lines = _FROM_SRUN.findall(data) if len(data) <= yamlfile.MAX_BYTES else []
    if len(lines) < data.count(FORMAT_KEY.encode()):
        lines = []
    loaded = [yamlfile.loads(text, str(path), strings=True) for text in lines or [data]]
    return _distinct([one for document in loaded for one in _mappings(document, path)], path, name)


def _mappings(document: Any, path: Path) -> Sequence[Mapping[str, Any]]:
    if isinstance(document, dict) and {"verdict", "machine"} <= document.keys():
        document = document["machine"]  # from `hetval machine --format json`
    items = document if isinstance(document, list) else [document]
    if not items or not all(isinstance(item, dict) for item in items):
        raise InputError(f"{path}: it must hold 'key: value' pairs, such as `gpu: h100`")
    return items


def _distinct(documents: Sequence[Mapping[str, Any]], path: Path, name: str) -> list[Machine]:
    """Nodes that are alike are one machine."""
    nodes = [(described(keys, name, str(path)), keys.get("host")) for keys in documents]
    kinds = [same[0] for same in group(nodes, lambda node: str(to_data(node[0]))).values()]
    return [
        replace(machine, name=f"{name} ({host or number})")
        if kinds[1:] and machine.name == name
        else machine
        for number, (machine, host) in enumerate(kinds, 1)
    ]
