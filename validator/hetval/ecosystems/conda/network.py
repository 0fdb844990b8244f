"""Every request to a channel: with the user's logins, tried again, and never without end.

rattler's client retries what a server refuses for the moment. Its one time limit is on a whole
request, which no large download could meet, so a transfer is watched for progress instead.
"""

import asyncio
import hashlib
import os
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import IO, TypeVar

import rattler
from rattler import RepoDataRecord

from hetval import logins
from hetval.cache import cache_dir
from hetval.ecosystems.conda import condarc, credentials
from hetval.ecosystems.conda.waiting import wait_for
from hetval.errors import InputError, StalledError, UnavailableError
from hetval.processes import nameless_file
from hetval.progress import activity

_Result = TypeVar("_Result")
_AT_ONCE = 8
_CUT_OFF = re.compile("error decoding response body|end of file before|connection (reset|closed)")
# rattler takes a server's "not modified" for an error if it comes without an ETag.
_UNCHANGED = re.compile(r"\(304 Not Modified\) when fetching (\S+)/[^/]+/repodata_shards")
_LOGIN_HINT = "; give its login in the URL, in netrc or with `rattler-build auth login`"


def file_in(folder: Path, record: RepoDataRecord) -> Path:
    """Where to download a package, whatever its channel calls it."""
    return folder / Path(record.file_name).name


class Network:
    """The way to the channels, by the settings as they are now."""

    def __init__(self) -> None:
        self.settings = condarc.settings()
        self._received = 0
        self._without_etag: set[str] = set()
        self._gateway: rattler.Gateway | None = None

    @cached_property
    def client(self) -> rattler.Client:
        """rattler's own, with all its middleware."""
        credentials.trust(self.settings)
        config = credentials.rattler_config(self.settings)
        with nameless_file(text := credentials.auth_file(config)) as file:
            if text:
                config.set("authentication-override-file", str(file))
            try:
                return rattler.Client.from_config(config, self.settings.remote_max_retries)
            except Exception as error:  # rattler's errors share no base class
                raise InputError(f"the logins or proxies can't be used: {error}") from error

    def ask(self, question: Callable[[rattler.Gateway], Awaitable[_Result]]) -> _Result:
        """The answer from the channels' indexes. A solver's error passes through."""
        folder = cache_dir("repodata")

        def attempt() -> Awaitable[_Result]:
            self._gateway = self._gateway or self._new_gateway(folder)
            return question(self._gateway)

        def state() -> object:
            """An index grows in its folder while it arrives, and solving keeps a core busy."""
            with suppress(OSError), os.scandir(folder) as entries:
                return sorted(e.stat().st_mtime_ns for e in entries), int(time.process_time())
            return None

        try:
            with activity("reading the channels"):
                return self._retried(attempt, state)
        except (rattler.exceptions.GatewayError, StalledError) as error:
            found = _UNCHANGED.search(logins.redact(str(error)))
            if not found or found[1] in self._without_etag:
                raise self.unavailable("a channel could not be read", error) from error
            self._without_etag.add(found[1])
        return self.ask(question)

    def glimpse(self, request: Callable[[rattler.Client], Awaitable[_Result]]) -> _Result | None:
        """The answer to a small request, or nothing; the caller then takes the whole file."""
        if not self.settings.offline:
            client = self.client
            with suppress(Exception):  # rattler's ranged reader rejects some valid archives
                return wait_for(request(client), self.settings.remote_read_timeout_secs)
        return None

    def download(self, files: Mapping[Path, RepoDataRecord | str]) -> None:
        """Write each package or URL to its file. A package must have its record's checksum."""
        waiting = dict(files)
        total = sum(getattr(source, "size", 0) or 0 for source in files.values())

        async def attempt() -> None:
            slots = asyncio.Semaphore(_AT_ONCE)

            async def one(file: Path) -> None:
                async with slots:
                    await self._save(waiting[file], file)
                del waiting[file]

            try:
                async with asyncio.TaskGroup() as group:
                    for file in list(waiting):
                        group.create_task(one(file))
            except ExceptionGroup as errors:
                raise errors.exceptions[0] from None

        def amount() -> str:
            return f", {(self._received - start) >> 20}{f' of {total >> 20}' * bool(total)} MiB"

        start = self._received
        try:
            if waiting and self.settings.offline:
                raise RuntimeError("it is not in the cache")
            with activity(f"downloading {len(files)} file{'s' * (len(files) != 1)}", amount):
                if waiting:
                    self._retried(attempt, lambda: self._received)
        except (RuntimeError, StalledError, _BrokenError) as error:
            source = getattr(error, "source", None) or next(iter(waiting.values()))
            name = getattr(source, "url", source)
            raise self.unavailable(f"{name} could not be downloaded", error) from error

    def unavailable(self, what: str, error: Exception) -> UnavailableError:
        """The error for the user, with what may help."""
        reason = logins.redact(re.sub(r"\s*\nCaused by:\s*", ": ", str(error).strip()))
        hint = _LOGIN_HINT if re.search(r"\b40[137] [A-Z]", reason) else ""
        hint = "; run it once without --offline" if self.settings.offline else hint
        return UnavailableError(f"{what}: {reason}{hint}")

    def _new_gateway(self, folder: Path) -> rattler.Gateway:
        usual = rattler.SourceConfig()
        usual.cache_action = "force-cache-only" if self.settings.offline else "cache-or-fetch"
        special = dict.fromkeys(self._without_etag, rattler.SourceConfig(cache_action="no-cache"))
        whole = replace(usual, sharded_enabled=False)  # an index of shards is cached with its URL
        special |= dict.fromkeys(credentials.with_tokens(), whole)
        return rattler.Gateway(folder, usual, special, client=self.client)

    def _retried(
        self, attempt: Callable[[], Awaitable[_Result]], state: Callable[[], object]
    ) -> _Result:
        left = self.settings.attempts
        while True:
            try:
                return wait_for(attempt(), self.settings.remote_read_timeout_secs, state)
            except (StalledError, _BrokenError, rattler.exceptions.GatewayError) as error:
                self._gateway, left = None, left - 1  # a gateway would join its earlier request
                is_final = isinstance(error, rattler.exceptions.GatewayError)
                if not left or (is_final and not _CUT_OFF.search(str(error))):
                    raise

    async def _save(self, source: RepoDataRecord | str, file: Path) -> None:
        from rattler.package_streaming import download_to_writer

        url = source if isinstance(source, str) else source.url
        expected = None if isinstance(source, str) else source.sha256 or source.md5
        with file.open("wb") as stream:
            sink = _Sink(self, stream, "md5" if expected and len(expected) == 16 else "sha256")
            try:
                await download_to_writer(self.client, url, sink)
            except OSError as error:
                if error.errno:  # from the disk
                    raise
                raise _BrokenError(source, str(error)) from error
        if expected and sink.checksum.digest() != expected:
            raise _BrokenError(source, "it is not the file that its channel lists")


class _BrokenError(Exception):
    def __init__(self, source: RepoDataRecord | str, why: str) -> None:
        super().__init__(why)
        self.source = source


class _Sink:
    def __init__(self, network: Network, stream: IO[bytes], algorithm: str) -> None:
        self._network, self._stream, self.checksum = network, stream, hashlib.new(algorithm)

    def write(self, chunk: bytes) -> None:
        self._stream.write(chunk)
        self.checksum.update(chunk)
        self._network._received += len(chunk)
