"""Give the next piece of work to another core, if the present one turns out to be long."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Generic, TypeVar

from hetval.memory import collecting_after

if TYPE_CHECKING:
    import subprocess

Result = TypeVar("Result")
# A second interpreter and the copy of its result cost a few tenths of a second.
AFTER_SECONDS = 1.0
_SERVE = "import sys; sys.path[:] = sys.argv[2:]; from hetval.ahead import serve; serve()"


@contextmanager
def ahead(work: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
    """Gives what stands for `work`, which must be picklable and depend on files alone.

    Work that fails elsewhere is done again here, so that its error is the usual one.
    """
    with ExitStack() as stack:
        helper = _Helper(work, stack)
        try:
            yield helper.result
        finally:
            helper.start_no_more()


class _Helper(Generic[Result]):
    """It reads its work from a pipe, ends when that is closed, and answers in a file."""

    def __init__(self, work: Callable[[], Result], stack: ExitStack):
        self._work, self._stack = work, stack
        self._child: subprocess.Popen[bytes] | None = None
        self._timer = threading.Timer(AFTER_SECONDS, self._start)
        self._timer.daemon = True
        self._timer.start()

    def result(self) -> Result:
        self.start_no_more()
        if not self._child or self._child.wait():
            return self._work()
        import pickle

        self._answer.seek(0)
        done: Result = pickle.load(self._answer)
        return done

    def start_no_more(self) -> None:
        self._timer.cancel()
        self._timer.join()

    def _start(self) -> None:
        import pickle
        import subprocess
        import tempfile

        if cores() < 2 or not sys.executable:
            return
        with suppress(OSError):
            self._answer = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            child = subprocess.Popen(
                [sys.executable, "-c", _SERVE, str(self._answer.fileno()), *sys.path],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[self._answer.fileno()],
                process_group=0,
            )
            assert child.stdin
            self._stack.callback(child.wait)
            self._stack.callback(child.stdin.close)
            pickle.dump(self._work, child.stdin)
            self._child = child


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def serve() -> None:
    """The other process. Left alone, it stops its compilers and removes its temporary files."""
    import pickle
    import signal

    def end_with_the_pipe() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.killpg(0, signal.SIGTERM)

    work = pickle.load(sys.stdin.buffer)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=end_with_the_pipe, daemon=True).start()
    with collecting_after(2_000_000), open(int(sys.argv[1]), "wb") as answer:
        pickle.dump(work(), answer)
