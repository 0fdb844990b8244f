"""`hetval machine`."""

import json
import os
import socket
import uuid
from pathlib import Path

from hetval.commands import Location, command
from hetval.errors import InputError
from hetval.facts.machine import this_machine
from hetval.machines.write import FORMAT, FORMAT_KEY, to_data
from hetval.model.report import Report, Unchecked


@command
def machine(*, out: Location | None = None) -> Report:
    """Describe this machine for `check`'s `on`: in `details["machine"]`, and in the file `out`."""
    here = this_machine()
    data = {FORMAT_KEY: FORMAT, "host": socket.gethostname(), **to_data(here)}
    del data["name"]  # it goes by its file's
    report = Report(details={"machine": data})
    if here.gpus is None:
        why = "NVIDIA's management library (NVML) did not answer; see whether nvidia-smi does"
        report += Report.of([Unchecked(here.name, "GPUs and driver", why)])
    if out is None:
        return report
    try:
        _write(Path(out), json.dumps(data, indent=1) + "\n")
    except OSError as error:
        raise InputError(f"{out} can't be written: {error.strerror}") from error
    return report + Report.saying(f"Wrote {out}.")


def _write(path: Path, text: str) -> None:
    """Several tasks of a job may do so at once, on several nodes, and each leaves a whole file."""
    if path.exists() and not path.is_file():  # such as /dev/stdout
        path.write_text(text)
        return
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".hetval-{uuid.uuid4().hex}.partial")
    try:
        partial.write_text(text)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
