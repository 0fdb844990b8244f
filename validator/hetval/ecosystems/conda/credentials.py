"""The user's logins and network settings, in the forms that rattler and the builders take."""

import json
import netrc
import os
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import rattler
from rattler import exceptions

from hetval import logins
from hetval.ecosystems.conda.condarc import HOSTS, Settings
from hetval.errors import InputError


def rattler_config(settings: Settings) -> rattler.Config:
    """rattler-build's own configuration, with conda's proxies, certificates and tokens."""
    try:
        config = rattler.Config.load_from_default_locations("rattler-build")
    except (exceptions.ConfigError, ValueError) as error:
        raise InputError(f"rattler-build's settings can't be read: {error}") from None
    try:
        return config.merge(rattler.Config.from_toml(_as_toml(settings)))
    except (exceptions.ConfigError, ValueError):  # whose message would quote a password
        raise InputError(
            "`proxy_servers` or a channel has an invalid URL; in a password, write # as %23, "
            "/ as %2F and ? as %3F"
        ) from None


def trust(settings: Settings) -> None:
    """Have rattler, here and in the builders, trust the certificates that conda would."""
    named = settings.ssl_verify if settings.ssl_verify != "truststore" else True
    if named is True and "SSL_CERT_FILE" not in os.environ:
        named = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE") or True
    if isinstance(named, str):
        if not (path := Path(named).expanduser().absolute()).exists():
            raise InputError(f"ssl_verify names {named}, which does not exist")
        variable = "SSL_CERT_DIR" if path.is_dir() else "SSL_CERT_FILE"
        if os.environ.get(variable) != str(path):
            os.environ[variable] = str(path)


def proxy_variables(config: rattler.Config) -> dict[str, str]:
    """Its proxies for rattler-build, which takes them only from its environment."""
    stated = {"http_proxy": config.proxy_http, "https_proxy": config.proxy_https}
    stated["no_proxy"] = ",".join(config.proxy_non_proxy_hosts)
    return {key: value for name, value in stated.items() if value for key in (name, name.upper())}


def auth_file(config: rattler.Config) -> str:
    """The text of a rattler credentials file with the URLs' and netrc's passwords, if any.

    rattler's own reader of netrc takes no comment, quote or `default`.
    """
    typed = {}
    for plain, url in logins.known().items():
        if user := logins.user_of(url):
            name, _, password = user.partition(":")
            typed[urlsplit(plain).hostname] = _basic(unquote(name), unquote(password))
    # rattler reads no other store beside such a file.
    return json.dumps(_stored(config) | typed) if typed or _from_netrc() else ""


def with_tokens() -> dict[str, str]:
    """The channels that have a token, and their URLs with it."""
    urls = {plain: u.replace(f"{logins.user_of(u)}@", "", 1) for plain, u in logins.known().items()}
    return {plain: url for plain, url in urls.items() if url != plain}


def with_login(url: str, config: rattler.Config) -> str:
    """The URL for conda, which knows nothing of rattler's stores and mirrors."""
    for source, (mirror, *_) in sorted(config.mirrors.items(), reverse=True):
        if f"{url}/".startswith(source := f"{source.rstrip('/')}/"):
            url = f"{mirror.rstrip('/')}/{url[len(source) :]}".rstrip("/")
            break
    parts = urlsplit(url)
    login = (json.loads(auth_file(config) or "{}") or _stored(config)).get(parts.hostname, {})
    if basic := login.get("BasicHTTP"):
        user = ":".join(quote(basic[key], safe="") for key in ("username", "password"))
        return parts._replace(netloc=f"{user}@{parts.netloc}").geturl()
    if (token := login.get("CondaToken")) and "/t/" not in url:
        return parts._replace(path=f"/t/{token}{parts.path}").geturl()
    return url


def _as_toml(settings: Settings) -> str:
    """A token is part of one channel's path, so the URL that has it serves as a mirror."""
    lines = ["tls-no-verify = true"] if settings.ssl_verify is False else []
    proxies = {kind: url for kind in ("http", "https") if (url := settings.proxy_servers.get(kind))}
    if proxies:
        direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
        hosts = direct.replace(",", " ").split()
        hosts += [urlsplit(k).hostname or k for k, v in settings.proxy_servers.items() if not v]
        lines += ["[proxy-config]", f"non-proxy-hosts = {json.dumps(hosts)}"]
        for kind, url in proxies.items():
            lines.append(f"{kind} = {json.dumps(url if '://' in url else f'http://{url}')}")
    lines.append("[mirrors]")
    for plain, full in with_tokens().items():
        lines.append(f"{json.dumps(f'{plain}/')} = {json.dumps([f'{full}/'])}")
    return "\n".join(lines)


def _stored(config: rattler.Config) -> dict[Any, Any]:
    """The logins of netrc and of rattler's files, by host. The keyring can't be listed."""
    found = _from_netrc()
    given = os.environ.get("RATTLER_AUTH_FILE"), config.authentication_override_file
    for file in (Path.home() / ".rattler/credentials.json", *(Path(one) for one in given if one)):
        try:
            found |= json.loads(file.read_bytes()) if os.path.exists(file) else {}
        except (ValueError, TypeError) as error:
            raise InputError(f"{file} is not a file of credentials: {error}") from error
    return found


def _from_netrc() -> dict[Any, Any]:
    """For the hosts of the channels in use."""
    with suppress(OSError, ValueError, netrc.NetrcParseError):  # as conda passes over it
        file = netrc.netrc(Path(os.environ.get("NETRC") or "~/.netrc").expanduser())
        entries = ((host, file.authenticators(host)) for host in sorted(HOSTS))
        return {host: _basic(entry[0], entry[2] or "") for host, entry in entries if entry}
    return {}


def _basic(name: str, password: str) -> dict[str, Any]:
    return {"BasicHTTP": {"username": name, "password": password}}
