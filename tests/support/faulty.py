"""Run hetval, and bring a fault on it just before its Nth change under a folder.

Usage: faulty.py FAULT N FOLDER HETVAL_ARGUMENTS...   FAULT is a signal's name, or ENOSPC, after
which nothing more can be created. With N = 0 there is no fault, and the changes are counted.
"""

import errno
import os
import signal
import sys

from hetval.cli.main import main

fault, point, folder, *words = sys.argv[1:]
changes = 0


def watch(event, arguments):
    global changes
    if event == "subprocess.Popen":
        creates, place = False, arguments[2]
    elif event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        creates, place = True, arguments[0]
    elif event in ("os.mkdir", "os.rename", "os.remove", "shutil.rmtree"):
        creates, place = event == "os.mkdir", arguments[0]
    else:
        return
    if not isinstance(place, str | os.PathLike) or not os.path.abspath(place).startswith(folder):
        return
    if event == "os.mkdir" and os.path.exists(place):
        return
    changes += 1
    if fault == "ENOSPC":
        if creates and 0 < int(point) <= changes:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(place))
    elif changes == int(point):
        os.kill(os.getpid(), signal.Signals[fault])


signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts ignoring it
sys.addaudithook(watch)
status = main([*words, "--format", "json"])
print(changes, file=sys.stderr)
sys.exit(status)
