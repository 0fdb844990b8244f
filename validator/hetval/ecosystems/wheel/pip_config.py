"""The user's pip configuration, which uv doesn't read, as uv's environment variables.

Source: "Configuration" in pip's documentation.
"""

import configparser
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from hetval.ecosystems.indexes import Indexes
from hetval.errors import InputError

_TO_UV = {
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
    "trusted-host": "UV_INSECURE_HOST",
    "keyring-provider": "UV_KEYRING_PROVIDER",
}


def pip_settings() -> dict[str, str]:
    """What `pip install` would go by."""
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read(_files(), encoding="utf-8-sig")
    except (configparser.Error, UnicodeError) as error:
        raise InputError(f"pip's configuration can't be read: {error}") from error
    sections = (parser.items(name) for name in ("global", "install") if parser.has_section(name))
    pairs = [pair for section in sections for pair in section]
    pairs += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_")]
    return {name.lower().replace("_", "-").removeprefix("--"): v for name, v in pairs if v.strip()}


def pip_indexes(settings: dict[str, str]) -> Indexes:
    """Where pip would look. It passes over a folder that is not there, and uv would not."""
    links = map(os.path.expanduser, settings.get("find-links", "").split())
    return Indexes(
        index_url=settings.get("index-url", "").strip() or None,
        extra_index_url=tuple(settings.get("extra-index-url", "").split()),
        find_links=tuple(link for link in links if "://" in link or os.path.exists(link)),
        no_index=settings.get("no-index", "").lower() in ("1", "y", "yes", "t", "true", "on"),
    )


def connection(settings: dict[str, str]) -> dict[str, str]:
    """How pip would connect, and its constraints, where uv's own variables don't say."""
    found = {
        name: " ".join(settings[key].split()) for key, name in _TO_UV.items() if key in settings
    }
    if found.get("UV_KEYRING_PROVIDER") != "subprocess":  # the only one that uv has
        found.pop("UV_KEYRING_PROVIDER", None)
    if files := [name for name in settings.get("constraint", "").split() if os.path.isfile(name)]:
        found["UV_CONSTRAINT"] = " ".join(files)
    return {name: value for name, value in found.items() if name not in os.environ}


def _files() -> Iterator[Path]:
    """A later one overrides an earlier one."""
    named = os.environ.get("PIP_CONFIG_FILE", "")
    if named == os.devnull:
        return
    shared = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")
    yield from (Path(folder, "pip/pip.conf") for folder in shared)
    yield Path("/etc/pip.conf")
    if not os.path.exists(named):
        yield Path.home() / ".pip/pip.conf"
        yield Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "pip/pip.conf")
    yield Path(os.environ.get("VIRTUAL_ENV") or sys.prefix, "pip.conf")
    yield from [Path(named)] if named else ()
