"""`--quick`: only the tests that this machine's gcc can serve, with no download.

A test needs no mark to be left out. That happens when it asks `toolchain` for anything else, or
when it or a process of its own turns to a server: the run has an empty cache, and a proxy that
forwards nothing. SHARES thins out what is merely too slow.
"""

import os
import signal
import socket
import tempfile
import threading
import zlib
from contextlib import contextmanager, suppress

import pytest

# The share of tests that run, by file or function under tests/. The first match counts. Always
# the same tests are chosen, and none is dropped when the command line names what to run.
SHARES = {
    "examples/excuses": 1 / 2,
    "integration/test_bad_input.py": 0,
    "integration/test_cross_build.py": 0,
    "integration/test_feedstock_jobs.py": 0,
    "integration/test_generated_graphs.py": 1 / 3,
    "integration/test_generated_interfaces.py": 1 / 5,
    "integration/test_generated_users.py": 1 / 4,
    "integration/test_harness.py::test_quick_sorts_tests_by_what_they_ask_for": 0,
    "integration/test_kills.py": 0,
    "integration/test_output.py": 0,
    "integration/test_private_channels.py": 0,
    "integration/test_publishers.py": 0,
    "integration/test_machine_faults.py": 0,
    "integration/test_released_formats.py": 0,
    "integration/test_scaling.py": 1 / 6,
    "integration/test_stale_passes.py": 0,
    "integration/test_tutorial.py": 0,
    "native": 0,
    "unit/analysis/test_abi.py": 1 / 10,
    "unit/analysis/test_abi_guesses.py": 1 / 3,
    "unit/analysis/test_hosts.py": 1 / 6,
    "unit/binary/test_dwarf.py::test_damage_gives_a_message_or_an_answer": 0,
    "unit/binary/test_dwarf.py": 1 / 2,
    "unit/binary/test_elf.py::test_damage_gives_a_report_and_no_traceback": 0,
    "unit/binary/test_ldso.py": 1 / 5,
    "unit/commands/test_diff.py": 1 / 3,
    "unit/commands/test_impact.py": 1 / 4,
    "unit/commands/test_impact_packages.py": 1 / 4,
    "unit/commands/test_pin.py": 0,
    "unit/ecosystems/conda/test_condarc.py": 0,
    "unit/ecosystems/conda/test_discovery.py": 0,
    "unit/ecosystems/conda/test_regressions.py": 1 / 6,
    "unit/ecosystems/conda/test_release.py": 1 / 10,
    "unit/ecosystems/conda": 1 / 2,
    "unit/ecosystems/spack": 1 / 8,
    "unit/ecosystems/spack/test_gate.py": 1 / 8,
    "unit/ecosystems/test_targets.py": 1 / 3,
    "unit/ecosystems/wheel/test_targets.py": 1 / 8,
    "unit/ecosystems/wheel": 1 / 3,
    "unit/findings/test_confirm.py": 1 / 3,
    "unit/knowledge/test_x86.py": 1 / 4,
    "unit/logs/test_failures.py": 1 / 3,
    "unit/logs/test_input.py": 1 / 5,
    "unit/logs/test_known.py": 1 / 3,
    "unit/logs/test_real_tools.py": 0,
    "unit/machines/test_read.py::test_anything_is_refused_or_can_be_written_and_read_again": 0,
    "unit/machines/test_read.py::test_tasks_of_one_srun": 0,
    "unit/report/test_formats.py::test_users_text_stays_text_in_a_comment": 0,
    "unit/report/test_sarif.py::test_it_is_valid_against_the_schema": 0,
    "unit/rules/test_cpu_baseline.py": 1 / 3,
    "unit/rules/test_drift.py::test_any_spack_yaml_is_read_or_refused": 0,
    "unit/rules/test_machines.py::test_validate_checks_again_when_a_promised_machine_changes": 0,
    "unit/rules/test_machines.py": 1 / 2,
    "unit/rules/test_mixes.py": 1 / 2,
    "unit/runs/test_changes.py": 0,
    "unit/runs/test_folder.py::test_any_wrong_value_is_refused_or_can_be_shown": 0,
    "unit/runs/test_selection.py::test_the_largest_matrix_is_covered_and_split_quickly": 0,
    "unit/runs/test_slurm.py": 0,
}
REASON = "not quick"
_PROXIES = ("http_proxy", "https_proxy", "all_proxy")
enabled = False


def leave_out(why):
    pytest.skip(f"{REASON}: {why}")


def in_share(test):
    share = next((part for name, part in SHARES.items() if test.startswith(f"tests/{name}")), 1)
    return zlib.crc32(test.encode()) < share * 2**32


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only what needs no more than gcc")


def pytest_configure(config):
    global enabled
    enabled = config.getoption("--quick")
    if not enabled:
        return
    if config.getoption("--slow"):
        raise pytest.UsageError("--quick and --slow exclude each other")
    cache = tempfile.TemporaryDirectory(prefix="hetval-quick-")
    config.add_cleanup(cache.cleanup)
    os.environ["HETVAL_CACHE"] = cache.name
    os.environ["CONDA_REMOTE_MAX_RETRIES"] = "0"
    # The interruption may land in a finalizer, which can only warn of it.
    config.addinivalue_line("filterwarnings", f"ignore:(?s).*{REASON}")
    config.pluginmanager.register(Quick())


class Quick:
    """The hooks of a quick run."""

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item):
        if item.get_closest_marker("slow"):
            leave_out("it is marked slow")
        if item.config.args_source != pytest.Config.ArgsSource.ARGS and not in_share(item.nodeid):
            leave_out("to save time")
        with _downloads_left_out():
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self):
        with _downloads_left_out():
            return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report):
        """Count them apart, so that other skips stay visible. `-v` gives each one's reason."""
        why = report.longrepr[2] if isinstance(report.longrepr, tuple) else ""
        return (REASON, "-", "LEFT OUT") if REASON in why else None


@contextmanager
def _downloads_left_out():
    """Stop the test at its first request to a server on another machine."""
    previous = signal.signal(signal.SIGUSR1, _stop_waiting)
    asked = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        _use_proxy(f"http://127.0.0.1:{proxy.getsockname()[1]}")
        watcher = threading.Thread(target=_interrupt_on_request, args=(proxy, asked))
        watcher.start()
        try:
            yield
        finally:
            with suppress(OSError):
                proxy.shutdown(socket.SHUT_RDWR)
            watcher.join()
            signal.signal(signal.SIGUSR1, previous)
            if asked.is_set():  # an event loop may have swallowed the interruption
                leave_out("it downloads")


def _stop_waiting(number, frame):
    """Anywhere else, as in pytest's own code, an exception could spoil the tests that follow."""
    if frame.f_globals.get("__name__") in ("selectors", "subprocess", "socket", "threading"):
        leave_out("it downloads")


def _use_proxy(url):
    settings = {**dict.fromkeys(_PROXIES, url), "no_proxy": "localhost,127.0.0.1"}
    for name, value in settings.items():
        os.environ[name] = os.environ[name.upper()] = value


def _interrupt_on_request(proxy, asked):
    with suppress(OSError), proxy.accept()[0]:
        asked.set()
        proxy.shutdown(socket.SHUT_RDWR)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
