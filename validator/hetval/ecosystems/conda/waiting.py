"""Wait for rattler's coroutines, which its own threads complete.

Such a thread hands over its result from inside Python, and gives up the GIL while it wakes the
event loop. If the interpreter shuts down before the thread has the GIL again, it is ended in the
middle of Rust code, and the process dies of SIGSEGV. So the process waits for those threads at
exit, and the one loop is never closed.
"""

import asyncio
import atexit
import functools
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent import futures
from typing import TypeVar

from hetval.errors import StalledError
from hetval.processes import check_stopping

_Result = TypeVar("_Result")
_GLANCE = 0.2
_LOCK = threading.Lock()
_MOST_EXIT_SECONDS = 5


def wait_for(
    work: Awaitable[_Result], seconds: float = float("inf"), state: Callable[[], object] = str
) -> _Result:
    """The result, unless `state` stays the same for that many `seconds`."""

    async def awaited() -> _Result:
        return await work

    with _LOCK:
        future = asyncio.run_coroutine_threadsafe(awaited(), _loop())
    seen, since = None, time.monotonic()
    try:
        while not futures.wait([future], _GLANCE).done:
            check_stopping()
            if seen != (seen := state()):
                since = time.monotonic()
            elif time.monotonic() - since > seconds:
                raise StalledError(f"nothing arrived for {seconds:g} seconds")
        return future.result()
    finally:
        if future.cancel():
            time.sleep(_GLANCE)  # for rattler's thread to learn of it, and let go of its locks


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="rattler", daemon=True).start()
    atexit.register(_let_threads_leave)
    return loop


def _let_threads_leave() -> None:
    """A thread that Python did not start has a frame only while it is inside Python."""
    own = {t.ident for t in threading.enumerate() if not isinstance(t, threading._DummyThread)}
    deadline = time.monotonic() + _MOST_EXIT_SECONDS
    while sys._current_frames().keys() - own and time.monotonic() < deadline:
        time.sleep(0.001)
