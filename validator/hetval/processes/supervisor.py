"""Run a command until it ends or standard input closes, then kill all that it started.

The input is a pipe from hetval, so it also closes when hetval is killed outright. A process
group would not do: ninja and mpiexec move their children into groups of their own.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import threading

PR_SET_CHILD_SUBREAPER = 36
NOT_FOUND = 127


def main(command: list[str]) -> int:
    """The command's exit status, as a shell would give it."""
    if sys.platform == "linux":  # orphans become our children rather than init's
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        # In its own session, a script's `kill 0` doesn't reach this process.
        child = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, start_new_session=True, close_fds=False
        )
    except OSError as error:
        print(error, file=sys.stderr)
        return NOT_FOUND

    def kill(*_: object) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)

    def kill_when_input_closes() -> None:
        os.read(0, 1)
        kill()

    signal.signal(signal.SIGTERM, kill)
    threading.Thread(target=kill_when_input_closes, daemon=True).start()
    while (ended := os.wait())[0] != child.pid:  # an adopted orphan must not stay a zombie
        pass
    with contextlib.suppress(ChildProcessError):  # which ends the loop: no child is left
        while True:
            os.waitpid(-1, os.WNOHANG)
            _kill_descendants()
    status = os.waitstatus_to_exitcode(ended[1])
    return status if status >= 0 else 128 - status


def _kill_descendants() -> None:
    import psutil  # seldom needed, and slower to import than most commands take

    left = psutil.Process().children(recursive=True)
    for process in left:
        with contextlib.suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(left, timeout=1)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
