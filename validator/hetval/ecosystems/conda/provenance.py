"""Take hetval's own folders, and any login, out of a package that it has just built."""

import io
import json
import os
import re
import shutil
import tarfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

import zstandard

from hetval import logins
from hetval.files import replacing

# Scripts and tests stay as they are, since they may need their URLs.
_WRITTEN = re.compile(r"info/((about|hash_input)\.json|recipe/.+\.ya?ml(\.template)?)")
_LEVEL = 15


def clean(package: Path, channels: Sequence[str]) -> None:
    """Have a `.conda` file name these channels. Its payload is copied byte for byte."""
    with (
        zipfile.ZipFile(package) as old,
        replacing(package) as partial,
        zipfile.ZipFile(partial, "w") as new,
    ):
        for entry in old.infolist():
            entry.extra = b""  # its zip64 sizes, which zipfile writes anew where they are needed
            with old.open(entry) as source, new.open(entry, "w") as target:
                if entry.filename.startswith("info-"):
                    tar = zstandard.ZstdDecompressor().stream_reader(
                        source, read_across_frames=True
                    )
                    target.write(zstandard.compress(_cleaned(tar.readall(), channels), _LEVEL))
                else:
                    shutil.copyfileobj(source, target)


def _cleaned(info: bytes, channels: Sequence[str]) -> bytes:
    result = io.BytesIO()
    with tarfile.open(fileobj=io.BytesIO(info)) as old, tarfile.open(None, "w", result) as new:
        for member in old:
            content = old.extractfile(member) if member.isfile() else None
            if content and _WRITTEN.fullmatch(name := os.path.normpath(member.name)):
                text = _without_logins(os.fsdecode(content.read()))
                if name == "info/about.json":
                    text = json.dumps(json.loads(text) | {"channels": list(channels)}, indent=2)
                data = os.fsencode(text)
                member.size, content = len(data), io.BytesIO(data)
            new.addfile(member, content)
    return result.getvalue()


def _without_logins(text: str) -> str:
    """A forum's URL has `/t/` too, so only a token that is known to be one goes."""
    for plain, url in logins.known().items():
        text = text.replace(url, plain)
    return re.sub(r"\b\w+://\S*@", lambda url: logins.redact(url[0]), text)
