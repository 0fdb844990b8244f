"""The user's conda settings that say where channels are and how to reach them."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote_plus, urlsplit

import msgspec
import platformdirs
import rattler
from rattler import exceptions

from hetval import logins, yamlfile
from hetval.errors import InputError
from hetval.groups import distinct

CONDA_FORGE = "conda-forge"
HOSTS: set[str] = set()  # of the channels that have been named
_FOLDERS = (  # conda's search path, weakest first
    *("/etc/conda", "/var/lib/conda", "$CONDA_ROOT", "$XDG_CONFIG_HOME/conda"),
    *("~/.config/conda", "~/.conda", "~", "$CONDA_PREFIX"),
)
_ALIASES = {"verify_ssl": "ssl_verify", "channel": "channels"}
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Settings(msgspec.Struct):
    """With conda's names and defaults."""

    channels: list[str] = []
    channel_alias: str = rattler.Channel(CONDA_FORGE).base_url.rstrip("/").rpartition("/")[0]
    custom_channels: dict[str, str] = {}
    custom_multichannels: dict[str, list[str]] = {}
    default_channels: list[str] = []
    proxy_servers: dict[str, str | None] = {}
    ssl_verify: bool | str = True
    add_anaconda_token: bool = True
    offline: bool = False
    remote_read_timeout_secs: Annotated[float, msgspec.Meta(gt=0)] = 60
    remote_max_retries: Annotated[int, msgspec.Meta(ge=0, le=100)] = 3

    @property
    def attempts(self) -> int:
        """At a transfer that stalls or is cut off."""
        return min(self.remote_max_retries + 1, 3)


def settings() -> Settings:
    """The files merged as conda does it, under the `CONDA_` variables."""
    merged: dict[str, Any] = {}
    final: set[str] = set()
    for name, stated, marked in (*map(_read, _files()), _from_variables()):
        for key, value in _checked(stated, name).items():
            if key in final:
                continue
            if isinstance(value, list):
                value = list(distinct(value, merged.get(key, ())))
            merged[key] = merged.get(key, {}) | value if isinstance(value, dict) else value
        final |= marked
    return Settings(**merged)


def default_channels() -> tuple[str, ...]:
    """Those of .condarc, or else conda-forge. `defaults` counts where .condarc defines it."""
    own = settings()
    undefined = {"defaults", "nodefaults", "local"} - _groups(own).keys()
    return tuple(name for name in own.channels if name not in undefined) or (CONDA_FORGE,)


def channel_urls(channels: Iterable[str]) -> list[str]:
    """Their URLs without logins, with each multichannel's members in its place."""
    own = settings()
    groups = _groups(own)
    urls = [
        _located(name, {} if channel in groups else own.custom_channels, own.channel_alias)
        for channel in channels
        for name in groups.get(channel, [channel])
    ]
    return list(distinct(_plain(url, own) for url in logins.take_all(urls)))


def channel_url(channel: str) -> str:
    """One channel's URL, from its name, its URL or the path of its folder."""
    first, *others = channel_urls([channel]) or [""]
    if others or not first:
        raise InputError(f"{channel!r} is a group of channels; name one of them")
    return first


def _groups(own: Settings) -> dict[str, list[str]]:
    defaults = {"defaults": own.default_channels} if own.default_channels else {}
    return defaults | own.custom_multichannels


def _located(name: str, custom: dict[str, str], alias: str) -> str:
    if not name.startswith(("/", ".", "~", "file:")) and not os.path.isdir(name):
        name = logins.without_subdir(name)
    if "://" in name:
        return name
    if (Path(name) / "noarch").is_dir() or name.startswith(("/", ".", "~")):
        return Path(name).expanduser().resolve().as_uri()
    stems = (name, *map(str, Path(name).parents))  # conda-forge also places conda-forge/label/rc
    home = next((custom[stem] for stem in stems if stem in custom), alias).rstrip("/")
    return f"{home if '://' in home else Path(home).expanduser().resolve().as_uri()}/{name}"


def _plain(url: str, own: Settings) -> str:
    """The URL as rattler spells it. conda's token for it is remembered."""
    try:
        plain = rattler.Channel(url).base_url.rstrip("/")
    except exceptions.InvalidChannelError as error:
        raise InputError(f"{url!r} is not a channel: {error}") from error
    HOSTS.update(filter(None, [urlsplit(plain).hostname]))
    if own.add_anaconda_token and plain not in logins.known():
        for server, token in _tokens():
            if plain.startswith(f"{server}/"):
                logins.take(f"{server}/t/{token}{plain.removeprefix(server)}")
    return plain


def _tokens() -> Iterator[tuple[str, str]]:
    """What `anaconda login` stored, by server. It names api.X for the channels on conda.X."""
    given = os.environ.get("BINSTAR_CONFIG_DIR")
    folder = Path(given, "data") if given else platformdirs.user_config_path("binstar")
    for file in sorted(folder.glob("*.token")):
        api, token = unquote_plus(file.stem).rstrip("/"), file.read_text("utf-8-sig").strip()
        yield api, token
        yield re.sub(r"([./])api(?=[./]|$)", r"\1conda", api, count=1), token


def _files() -> Iterator[Path]:
    base = os.environ.get("CONDA_EXE") or os.environ.get("MAMBA_EXE")
    root = os.environ.get("CONDA_ROOT") or (Path(base).parent.parent if base else sys.prefix)
    for folder in _FOLDERS:
        home = Path(os.path.expandvars(folder.replace("$CONDA_ROOT", str(root)))).expanduser()
        names = [".condarc"] if folder == "~" else [".condarc", "condarc", "condarc.d"]
        yield from (file for name in names for file in _at(home / name))
    if given := os.environ.get("CONDARC"):
        yield from _at(Path(given).expanduser())


def _at(path: Path) -> list[Path]:
    if os.path.isdir(path):
        return sorted(file for file in path.iterdir() if file.suffix in (".yml", ".yaml"))
    return [path] if os.path.isfile(path) else []


def _read(file: Path) -> tuple[str, dict[str, Any], set[str]]:
    """Its name, its settings, and those that it marks `#!final`."""
    try:
        stated = yamlfile.load(file) or {}
    except InputError as error:  # which may quote half of a password
        raise InputError(str(error).partition(", in '")[0]) from None
    if not isinstance(stated, dict):
        raise InputError(f"{file}: expected conda's settings, as in `channels: [conda-forge]`")
    marked = re.findall(r"(?m)^(\w+):.*#!final", file.read_text("utf-8-sig", "replace"))
    return str(file), {_ALIASES.get(k, str(k)): v for k, v in stated.items()}, set(marked)


def _from_variables() -> tuple[str, dict[str, Any], set[str]]:
    stated: dict[str, Any] = {}
    for key in Settings.__struct_fields__:
        if text := os.environ.get(f"CONDA_{key.upper()}"):
            stated[key] = text.split(",") if key in ("channels", "default_channels") else text
    return "a CONDA_ variable", stated, set()


def _checked(stated: dict[str, Any], name: str) -> dict[str, Any]:
    own = {k: _expanded(stated[k]) for k in Settings.__struct_fields__ if stated.get(k) is not None}
    for key in ("ssl_verify", "add_anaconda_token", "offline"):
        if isinstance(own.get(key), str):
            own[key] = {**_BOOLEANS, "1": True, "0": False}.get(own[key].lower(), own[key])
    try:
        typed = msgspec.convert(own, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{name}: {error}") from error
    return {key: getattr(typed, key) for key in own}


def _expanded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _expanded(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_expanded, value))
    return os.path.expandvars(value).strip() if isinstance(value, str) else value
