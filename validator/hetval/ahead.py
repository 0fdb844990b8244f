"""Give the next piece of work to another core, if the present one turns out to be long."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Generic, TypeVar

from hetval.memory import collecting_after

if TYPE_CHECKING:
    import subprocess

Result = TypeVar("Result")
# A second interpreter and the copy of its result cost a few tenths of a second.
AFTER_SECONDS = 1.0
_SERVE = "import sys; sys.path[:] = sys.argv[1:]; from hetval.ahead import serve; serve()"


@contextmanager
def ahead(work: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
    """Gives what stands for `work`, which must be picklable and depend on files alone.

    Work that fails elsewhere is done again here, so that its error is the usual one.
    """
    helper = _Helper(work)
    try:
        yield helper.result
    finally:
        helper.stop()


class _Helper(Generic[Result]):
    def __init__(self, work: Callable[[], Result]):
        self._work = work
        self._child: subprocess.Popen[bytes] | None = None
        self._timer = threading.Timer(AFTER_SECONDS, self._start)
        self._timer.daemon = True
        self._timer.start()

    def result(self) -> Result:
        self._start_no_more()
        if self._child:
            import pickle

            output, _ = self._child.communicate()
            if not self._child.returncode:
                done: Result = pickle.loads(output)
                return done
        return self._work()

    def stop(self) -> None:
        self._start_no_more()
        if self._child and self._child.returncode is None:
            self._child.terminate()
            self._child.communicate()

    def _start_no_more(self) -> None:
        self._timer.cancel()
        self._timer.join()

    def _start(self) -> None:
        import pickle
        import subprocess
        import tempfile

        if cores() > 1 and sys.executable:
            with suppress(OSError), tempfile.TemporaryFile() as request:
                pickle.dump(self._work, request)
                request.seek(0)
                self._child = subprocess.Popen(
                    [sys.executable, "-c", _SERVE, *sys.path],
                    stdin=request,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                )


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def serve() -> None:
    """The other process. Told to end, it first removes its temporary files."""
    import pickle
    import signal

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with collecting_after(2_000_000):
        pickle.dump(pickle.load(sys.stdin.buffer)(), sys.stdout.buffer)
