"""Run other programs so that none of their processes outlives hetval or its time limit."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from hetval.errors import StalledError, ToolError
from hetval.logins import HANDED_OVER, redact

_SUPERVISOR = Path(__file__).with_name("supervisor.py")
_GLANCE = 0.1  # seconds between two looks at `_stopping`
_stopping = threading.Event()


class TimeLimitError(ToolError):
    """The command was stopped at its time limit."""


def run_logged(
    command: Sequence[str | Path],
    log: Path,
    *,
    minutes: float,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdout: Path | None = None,
    launcher: Sequence[str] = (),
    files: Sequence[Path] = (),
    idle_seconds: float | None = None,
) -> None:
    """Run a command, appending its output to `log`; raise `ToolError` unless it succeeds.

    `env` adds to this process's environment. `stdout` takes standard output instead of the log.
    `launcher` is a command that starts it. It may open the `files` from `nameless_file`.
    After `idle_seconds` of doing nothing it is stopped with `StalledError`.
    """
    name, deadline = _program(command), time.monotonic() + minutes * 60
    check_stopping()
    with (
        _redacting(log),
        log.open("ab") as errors,
        (stdout or log).open("ab") as output,
        subprocess.Popen(  # leaving closes the supervisor's input, which stops what still runs
            [sys.executable, "-P", _SUPERVISOR, *launcher, *command],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=errors,
            cwd=cwd,
            env={k: v for k, v in os.environ.items() if k != HANDED_OVER} | dict(env or {}),
            start_new_session=True,
            pass_fds=[int(file.name) for file in files],
        ) as process,
    ):
        idle = _idleness(process.pid) if idle_seconds else float
        while process.returncode is None:
            if idle_seconds and idle() > idle_seconds:
                raise StalledError(f"{name} got nothing for {idle_seconds:g} seconds")
            if time.monotonic() > deadline:
                raise TimeLimitError(f"{name} was stopped at its time limit of {minutes:g} minutes")
            with suppress(subprocess.TimeoutExpired):
                process.wait(_GLANCE)
            check_stopping()
    if process.returncode != 0:
        raise ToolError(f"{name} exited with status {process.returncode}")


@contextmanager
def nameless_file(text: str) -> Iterator[Path]:
    """A path to this text that lies in no folder, so that not even a kill leaves it behind."""
    with tempfile.TemporaryFile() as file:
        file.write(text.encode())
        file.seek(0)
        yield Path(f"/dev/fd/{file.fileno()}")


@contextmanager
def _redacting(log: Path) -> Iterator[None]:
    """Take the logins out of what the block appends to a log. That never makes it longer."""
    start = log.stat().st_size if log.exists() else 0
    try:
        yield
    finally:
        with suppress(OSError), log.open("rb") as source, log.open("r+b") as target:
            source.seek(start)
            target.seek(start)
            target.writelines(os.fsencode(redact(os.fsdecode(line))) for line in source)
            target.truncate()


def pause(seconds: float) -> None:
    """Sleep, unless everything is being stopped."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        time.sleep(_GLANCE)
        check_stopping()


@contextmanager
def locked(path: Path, on_wait: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Hold a lock that ends with this process. Any thread's wait for it can be interrupted."""
    from filelock import FileLock, Timeout

    lock = FileLock(path, blocking=False)
    while not lock.is_locked:
        try:
            lock.acquire()
        except Timeout:
            on_wait()
            on_wait = lambda: None  # noqa: E731
            pause(_GLANCE)
    try:
        yield
    finally:
        lock.release()


@contextmanager
def interruptible() -> Iterator[None]:
    """Make Ctrl-C, SIGTERM and SIGHUP alike: every thread stops with `KeyboardInterrupt`."""

    def interrupt(*_: object) -> None:
        stop_all()
        raise KeyboardInterrupt

    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    before = {
        number: signal.signal(number, interrupt)
        for number in (numbers if threading.current_thread() is threading.main_thread() else ())
        if signal.getsignal(number) != signal.SIG_IGN  # as under nohup
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        resume()


def stop_all() -> None:
    """Stop what every thread is running, and start nothing more until `resume`."""
    _stopping.set()


def resume() -> None:
    """Allow commands again after `stop_all`."""
    _stopping.clear()


def last_lines(log: Path, count: int = 12) -> tuple[str, ...]:
    """The end of a log, without colours, as evidence."""
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - 16384))
        lines = re.sub(r"\x1b\[[\d;]*[mK]", "", file.read().decode(errors="replace")).splitlines()
    return tuple(line.rstrip()[:300] for line in lines if line.strip())[-count:]


def _idleness(supervisor: int) -> Callable[[], float]:
    from hetval.processes.idleness import Idleness  # late, for psutil

    return Idleness(supervisor).seconds


def _program(command: Sequence[str | Path]) -> str:
    """The name that the user knows a command by: for `python -I conda-build`, conda-build."""
    names = [Path(word).name for word in command if not str(word).startswith("-")]
    return names[1] if names[0].startswith("python") and names[1:] else names[0]


def check_stopping() -> None:
    """Raise `KeyboardInterrupt` after `stop_all`."""
    if _stopping.is_set():
        raise KeyboardInterrupt
