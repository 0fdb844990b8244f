"""Passwords and tokens in URLs: taken out where they come in, and kept only in memory."""

import dataclasses
import json
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from hetval.errors import InputError

_Value = TypeVar("_Value")

# A lone name before the @ is often a token, but not in ssh://git@host. A password may be typed
# with a raw @, / or #; what follows a host's colon is a port.
_USER = (
    r"(?<=://)[^\s/:@\[]{0,999}:(?!\d+/)[^\s\"<>]{0,9999}@"
    r"|(?:(?<=http://)|(?<=https://))[^\s/\"<>]{1,9999}@"
)
# Where all of a text is one URL, its password may hold spaces and quotes too.
_WHOLE = r"\s*(?:\w+://([^/:@\[]*:(?!\d+/).*)|https?://([^/]+))@"
_TOKEN = r"(https?://[^\s\"<>]{1,999}?)/t/[\w.%~+=-]+(?=/|$)"
HANDED_OVER = "HETVAL_LOGINS"  # how a job on another machine gets them
_known: dict[str, str] = {}
_users: set[str] = set()


def redact(text: str) -> str:
    """The text without any URL's login or `/t/TOKEN`."""
    if "://" not in text or not ("@" in text or "/t/" in text):
        return text
    for user in sorted(_users, key=len, reverse=True):
        text = text.replace(f"://{user}@", "://")
    return re.sub(_TOKEN, r"\1", re.sub(_USER, "", text, flags=re.I), flags=re.I)


def redacted(value: _Value) -> _Value:
    """A record or plain data, with `redact` applied to each text in it."""
    copy: Any = value
    if isinstance(value, str):
        copy = redact(value)
    elif isinstance(value, list | tuple):
        items = list(map(redacted, value))
        copy = type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    elif isinstance(value, Mapping):
        copy = {redacted(key): redacted(item) for key, item in value.items()}
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = (field.name for field in dataclasses.fields(value))
        copy = dataclasses.replace(value, **{n: redacted(getattr(value, n)) for n in names})
    return value if copy == value else copy


def take(text: str) -> str:
    """A channel's URL, or a spec `URL::NAME`, without its login, which is remembered."""
    _users.update(filter(None, [user_of(text)]))
    url = without_subdir(re.sub(r"/*(::[^/\]]*)?$", "", text.strip(), count=1))
    if (plain := redact(url)) != url:
        _known.pop(plain, None)  # the latest comes last
        _known[plain] = url
    return redact(text)


def without_subdir(url: str) -> str:
    """A channel may be named by one of its platforms' folders. Its login is for them all."""
    return re.sub(r"(?<!/)/(noarch|(linux|osx|win)-(32|64|aarch64|ppc64le|arm64))/?$", "", url)


def take_all(texts: Sequence[str]) -> tuple[str, ...]:
    """`take` each of one command's channels. rattler holds one password for a host."""
    plain = tuple(map(take, texts))
    pairs = zip(plain, map(user_of, texts), strict=True)
    users = {(re.split(r"[/:]+", url.lower())[1], user) for url, user in pairs if user}
    if len(users) > len(dict(users)):
        raise InputError("two channels on one host have different logins; only one can be used")
    return plain


def known() -> dict[str, str]:
    """Each URL that came with a login, and how it came."""
    return dict(_known)


def user_of(url: str) -> str:
    """The `NAME:PASSWORD` of a URL, as it was typed; empty if it has none."""
    found = re.match(_WHOLE, url, flags=re.I)
    return found[1] or found[2] if found else ""


def hand_over() -> dict[str, str]:
    """The variables from which `take_over` learns the logins."""
    return {HANDED_OVER: json.dumps(list(_known.values()))} if _known else {}


def take_over() -> None:
    """Remember what `hand_over` gave, and leave it to no child process."""
    for url in json.loads(os.environ.pop(HANDED_OVER, "[]")):
        take(url)
