"""Notice a builder that waits for ever on a download of its own."""

import time
from contextlib import suppress

import psutil

_GLANCE = 1.0
_LEAST_BYTES = 1 << 14


class Idleness:
    """It is busy while it has a child, or while it or a namesake computes or writes.

    A namesake counts because two builders that share a cache wait for each other's downloads.
    """

    def __init__(self, supervisor: int) -> None:
        self._supervisor = supervisor
        self._looked = self._since = time.monotonic()
        self._seen: object = None

    def seconds(self) -> float:
        """How long nothing has happened."""
        if (now := time.monotonic()) - self._looked > _GLANCE:
            self._looked, before, self._seen = now, self._seen, self._state() or now
            self._since = self._since if self._seen == before else now
        return self._looked - self._since

    def _state(self) -> object:
        with suppress(psutil.Error):
            if len(tree := psutil.Process(self._supervisor).children(recursive=True)) == 1:
                name, state = tree[0].name(), []
                for process in psutil.process_iter(["name"]):
                    with suppress(psutil.Error):
                        if process.info["name"] == name:
                            written = process.io_counters().write_chars // _LEAST_BYTES
                            state.append((int(sum(process.cpu_times()[:2])), written))
                return state
        return None
