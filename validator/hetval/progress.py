"""What hetval is busy with: a live line on a terminal, and elsewhere a line now and then."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from hetval.logins import redact

QUIET_SECONDS = 2.0  # a shorter command shows nothing
LINE_SECONDS = 30.0
_FRAME_SECONDS = 0.25
_MOST_SHOWN = 4
_active: dict[object, tuple[float, Callable[[], str]]] = {}


@contextmanager
def activity(what: str, amount: Callable[[], str] = str) -> Iterator[None]:
    """Count as busy with this. `amount` says how far it has come."""
    _active[key := object()] = time.monotonic(), lambda: f"{what}{amount()}"
    try:
        yield
    finally:
        del _active[key]


def say(line: str) -> None:
    """Write a line on standard error."""
    with suppress(OSError):  # a closed pipe or a full disk must not stop the work
        sys.stderr.write(f"{inert(redact(line))}\n")  # one write, as threads share the stream


def inert(text: str) -> str:
    """The text with nothing that GitHub's or Azure's runner would take for a command."""
    lines = text.replace("\r", "\\r").split("\n")
    text = "\n".join(x.replace("::", "\\::", 1) if x.lstrip()[:2] == "::" else x for x in lines)
    return text.replace("##[", "##\\[").replace("##vso[", "##vso\\[")


@contextmanager
def shown(what: str) -> Iterator[None]:
    """Show the activities while the block runs, or `what` when there are none."""
    done, started = threading.Event(), time.monotonic()

    def describe() -> str:
        busy = list(_active.values()) or [(started, lambda: what)]
        now = time.monotonic()
        parts = [f"{text()} ({now - since:.0f} s)" for since, text in busy[-_MOST_SHOWN:]]
        return ascii(redact("; ".join(parts)))[1:-1]

    show = _on_a_terminal if sys.stderr.isatty() else _in_a_log
    thread = threading.Thread(target=show, args=(describe, done), daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _in_a_log(describe: Callable[[], str], done: threading.Event) -> None:
    while not done.wait(LINE_SECONDS):
        say(f"Still at work: {describe()}")


def _on_a_terminal(describe: Callable[[], str], done: threading.Event) -> None:
    if done.wait(QUIET_SECONDS):
        return
    from rich.console import Console
    from rich.text import Text

    with suppress(OSError), ExitStack() as stack:
        status = stack.enter_context(Console(stderr=True).status(Text(describe()), spinner="line"))
        while not done.wait(_FRAME_SECONDS):
            status.update(Text(describe()))
