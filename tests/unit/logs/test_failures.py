"""A failure is never a pass, a success is never a failure, and each has its stage."""

import sys
import zipfile

import pytest
import uv

from hetval.knowledge.messages import known_messages
from tests.support.logs import DRESSES, Build, report_of, words

NOISE = "step 1: residual 0.5\n" * 3000


@pytest.mark.parametrize(
    "line",
    [
        "Killed",
        "zsh: abort      ./mesh",
        "Terminated",
        "1234567 Segmentation fault (core dumped) ./mesh",
        "Bus error (core dumped)",
        "Floating point exception",
        "terminate called after throwing an instance of 'std::out_of_range'",
        "mesh: grid.c:9: main: Assertion `n > 0' failed.",
        "free(): invalid pointer",
        "Fatal Python error: Aborted",
        "forrtl: severe (174): SIGSEGV, segmentation fault occurred",
        "forrtl: error (78): process killed (SIGTERM)",
        "ERROR STOP 3",
        "STOP 2",
        "Makefile:3: *** set NETCDF first.  Stop.",
        "mpirun noticed that process rank 1 with PID 7 on node n1 exited on signal 11",
        "application called MPI_Abort(MPI_COMM_WORLD, 1) - process 0",
        "srun: error: n1: task 0: Exited with exit code 1",
        "slurmstepd: *** JOB 7 ON n1 CANCELLED AT 2025-01-01T00:00:00 ***",
        "##[error]The template is not valid",
        "::error file=a.c,line=1::bad",
        "ERROR: Job failed: exit code 1",
        "Command exited with non-zero status 2",
        "Process finished with exit code 139",
        "/usr/bin/ld: final link failed: bad value",
        "/usr/bin/ld: a.o: in function `f': undefined reference to `g'",
        "ld.lld: error: unable to find entry",
        "KeyError: 'grid'",
        "  Running setup.py install for tidal ... error",
        "#1  0x00007f0000000001 in __GI_abort () at abort.c:79",
        "12:00:01 INFO job: Segmentation fault",
        "checking for zlib... configure: error: none is usable",
        "[  FAILED  ] Grid.Halo (3 ms)",
        "FAIL: test_halo (tests.Grid)",
        "CUDA error at grid.cu:7 code=700",
        "malloc(): smallbin double linked list corrupted",
        "The kernel appears to have died.",
        "--> FOAM FATAL IO ERROR:",
        "     Error in routine setup (1):",
        "Internal error (bug):",
        "Error in read(path) : no such grid",
        " ** On entry to DGEMM  parameter number  8 had an illegal value",
        "prterun has exited due to process rank 0 with PID 7",
        "1 out of 2 hunks FAILED -- saving rejects to file a.c.rej",
    ],
)
def test_a_general_sign_is_no_pass_wherever_it_stands(line):
    for log in (f"{line}\n", f"{NOISE}{line}\r\n{NOISE}"):
        report = report_of(log)
        assert report.verdict != "pass"
        said = [item.why for item in report.unchecked] + [f.evidence[0] for f in report.findings]
        assert f"line {log.count(chr(10), 0, log.index(line)) + 1}: " in said[0]


@pytest.mark.parametrize(
    "log",
    [
        "cudaGetLastError: no error",
        "CUDA error: no error",
        "last error: cudaSuccess",
        "Errors: 0, exit code 0\nerror: 0\nThe command exited with 0.\nSTOP 0",
        "# XFAIL: 2\n# FAIL:  0\n# ERROR: 0\nXFAIL: crash.sh\nSKIP: gpu.sh\nPASS: segfault.sh",
        "t.py::test_x[Segmentation fault] PASSED\n== 3 passed, 1 xfailed in 0.1s ==",
        "test_gpu (t.T) ... skipped 'No CUDA GPUs are available'\nOK (expected failures=1)",
        "=== XFAILURES ===\n___ test_a ___\nE   ValueError: bad\n=== 1 xfailed in 0.1s ===",
        "    Start 1: dies\n1: Segmentation fault\n1/1 Test #1: dies ....   Passed    0.1 sec",
        "[ RUN      ] A.Throws\nerror: bad grid\n[       OK ] A.Throws (0 ms)",
        "not ok 3 - halo # TODO later",
        "Exception ignored in: <f>\nTraceback (most recent call last):\n  f()\nOSError: closed",
        "+ grep -c 'Illegal instruction' out.txt",
        "installing handlers for SIGSEGV and SIGILL",
        "n1:7:7 [0] NCCL INFO NET/Plugin: libnccl-net.so: cannot open shared object file",
        "Note: The following floating-point exceptions are signalling: IEEE_DENORMAL",
        "$ mpirun -n 2 ./a\nrank 0 of 2\nrank 1 of 2",
        "$ mpirun -n 1 ./a\nrank 0 of 1\nrank 0 of 1",
        "CMake Deprecation Warning:\n  Compatibility with CMake < 3.5 will be removed",
        "a.c:1:1: warning: implicit declaration of function 'f' [-Wimplicit-function-declaration]",
        "CUDA_TOOLKIT_ROOT_DIR not found or specified\n-- Could not find nvcc\n-- Configuring done",
        "fatal: No tags can describe 'abc'",
        "Killed 0 stale workers",
        "FAILED: 0",
        "Passed: 9\nFailed: 0\nAborted: 0",
        "Cannot open the cache\nstep 1: residual 0.5",
        "Could not find a restart file, starting from scratch instead",
        "Error norm: 2e-9\nError during the last step: 1.5e-7",
        "9 passed, 0 failed",
        "Failed 0/12 subtests",
        "Nothing failed.",
        "Max error: below tolerance",
        "Error checking enabled",
        "Cannot improve further; converged",
        "rm: cannot remove 'a.o': No such file or directory",
        "E0000 dnn.cc:1] Unable to register cuDNN factory: one has already been registered",
        "-- Performing Test HAS_AVX - Failed",
        "HEAD is now at 0a1b2c3 Stop an Illegal instruction on old processors",
        "0a1b2c3 Mend a Segmentation fault\n* Fixed a Bus error in the reader",
        "Number of fatal errors: 0\nNo fatal error occurred\nNon-fatal error, going on",
        "Internal error estimate: 1e-9\nMAX ERROR: 3\nError in energy (eV) : 0.01",
        "Compilation failed, trying without OpenMP",
        "RuntimeWarning: numpy.ufunc size changed, may indicate binary incompatibility",
    ],
)
def test_a_success_is_silent(log):
    report = report_of(f"{log}\n")
    assert (report.verdict, report.findings) == ("pass", ())
    assert "no failure recognised" in report.summary[0]


@pytest.mark.parametrize("after", ["", "\n", "\r\n\r\n-----\r\nPlease report this.\r\nme@n1:~$ "])
@pytest.mark.parametrize(
    "line",
    [
        "Cannot open the grid",
        "tidal: unable to map the halo",
        "[n1] Failed to bind rank 3",
        "Tidal error: the grid is empty",
        "Aborting.",
        "Cannot continue without /debug/info.txt",
        "The regridding failed!",
        "tidal.GridError_Empty: no cells",
    ],
)
def test_a_complaint_is_a_failure_only_as_the_last_word(line, after):
    for before in ("", NOISE):
        (gap,) = report_of(before + line + after).unchecked
        assert gap.why.endswith(f"line {before.count(chr(10)) + 1}: {line}")
    assert report_of(f"{line}\n{NOISE}").verdict == "pass"


@pytest.mark.parametrize(
    "line",
    [
        "a.py:3: UserWarning: Failed to load the C extension: /e/_a.so: undefined symbol: grid_new",
        "WARNING Failed to import from tidal._C with ImportError('bad')",
        "WARNING could not load the kernels: No module named 'tidal._C'",
    ],
)
def test_a_lost_extension_is_an_error_unless_the_job_goes_on(line):
    assert report_of(f"{line}\n  warn(\n").verdict == "fail"
    report = report_of(f"{line}\n{NOISE}")
    assert (report.verdict, report.findings[0].severity) == ("pass", "warning")


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("RuntimeError: Unable to initialize backend 'cuda': Mismatched PJRT plugin", "together"),
        ("HIP error: no kernel image is available for execution on the device", "rocminfo"),
        (
            f"a.c:1:1: error: assignment to '{'long, ' * 60}' [-Wincompatible-pointer-types]",
            "-Wno-error=incompatible-pointer-types",
        ),
        (
            "a.c:1:1: error: initialization of 'PyObject *' from 'int' [-Wint-conversion]",
            "-Wno-error=int-conversion",
        ),
    ],
    ids=range(4),
)
def test_the_closest_account_of_a_line_wins(line, advice):
    (finding,) = report_of(f"{line}\n").findings
    assert advice in finding.fix


@pytest.mark.parametrize("log", ["", "all done\n", "no GPU: falling back to CPU\n"])
def test_a_job_known_to_have_failed_never_passes(hetval, tmp_path, log):
    (path := tmp_path / "job.log").write_text(log)
    assert hetval("explain", path).status == 0
    outcome = hetval("explain", path, "--failed")
    assert outcome.status == 3
    assert "no failure recognised" in outcome.json["unchecked"][0]["why"]


@pytest.mark.parametrize(
    ("log", "stage"),
    [
        ("nothing provides libtidal needed by a-1-0", "solve"),
        ("configure: error: no usable zlib", "configure"),
        ("a.c:1:1: error: expected ';'", "compile"),
        ("a.o: undefined reference to `ncclCommRegister'", "link"),
        ("ld: cannot find -lnccl", "link"),
        ("./a: error while loading shared libraries: libnccl.so.2: cannot open shared", "load"),
        ("./a: /lib/libc.so.6: version `GLIBC_2.99' not found (required by ./a)", "load"),
        ("Segmentation fault", "run"),
        ("all done", None),
    ],
)
def test_the_stage(hetval, tmp_path, log, stage):
    (path := tmp_path / "job.log").write_text(f"{log}\n")
    outcome = hetval("explain", path)
    assert {outcome.json["stage"], *(f["stage"] for f in outcome.findings())} == {stage}


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("/e/site-packages/a/_a.so: undefined symbol: cublasSdot_v2", "version of cuBLAS"),
        ("/e/site-packages/a/_a.so: undefined symbol: H5Fopen", "Install the version"),
        ("/e/site-packages/a/_a.so: undefined symbol: cuMemCreate", "Update the NVIDIA driver"),
        ("libcudnn.so.9: cannot open shared object file", "nvidia-cudnn-cu12"),
        ("libcuda.so.1: cannot open shared object file", "--gpus all"),
        ("/lib/libstdc++.so.6: version `GLIBCXX_3.4.32' not found", "LD_LIBRARY_PATH"),
    ],
)
def test_someone_who_imports_is_not_told_to_link(line, advice):
    (finding,) = report_of(f"ImportError: {line}\n").findings
    assert advice in finding.fix
    assert not any(word in finding.fix for word in (" -l", "-L", "link line", "RPATH"))


def test_the_packager_of_an_extension_is():
    log = "ImportError: /e/site-packages/a/_a.so: undefined symbol: cublasSdot_v2\n"
    assert "-lcublas" in report_of(log, "conda").findings[0].fix


@pytest.mark.parametrize(
    ("log", "reason"),
    [
        (
            "CMake Error at a.cmake:3 (message):\n  Set GRID to\n  2 or 3\n\n-- Configuring",
            "2 or 3",
        ),
        (
            "==> Error: ProcessError: Command exited with status 2:\n    'make'\n\n"
            "1 error found in build log:\n  >> 40    grid.c:3:1: error: expected ';'",
            "grid.c:3:1",
        ),
        (
            "  error: subprocess-exited-with-error\n  x Building wheel did not run successfully.\n"
            "  │ exit code: 1\n      Traceback (most recent call last):\n      ValueError: no grid",
            "ValueError: no grid",
        ),
        ("configure: error: in `/b':\nconfigure: error: no usable zlib", "no usable zlib"),
    ],
)
def test_the_reason_is_quoted_and_not_the_wrapper(log, reason):
    assert report_of(f"{log}\n").unchecked[0].why.split(" at line ")[1].count(reason) == 1


def test_a_warning_does_not_hide_a_later_failure():
    report = report_of("no GPU: falling back to CPU\nKeyError: 'grid'\n")
    assert (report.verdict, report.findings[0].severity) == ("incomplete", "warning")


def test_a_fall_back_is_only_a_warning():
    report = report_of("E cuda_driver.cc:1] failed call to cuInit: CUDA_ERROR_NO_DEVICE\n")
    assert (report.verdict, report.findings[0].rule) == ("pass", "cpu-fallback")


def test_every_example_survives_the_mail():
    entries = [known for known in known_messages() if known.rule and known.stage == "load"]
    for known in entries:
        (finding,) = report_of(DRESSES["mail"](known.example + "\n")).findings
        assert finding.rule == known.rule


SOURCES = {
    "pic.c": "int n; int *f(void) { return &n; }\n",
    "one.c": "int n; int main(void) { return n; }\n",
    "trap.c": "#include <signal.h>\nint main(void) { raise(SIGILL); }\n",
    "calls.f90": "call s(1)\ncall s(1.0)\nend\n",
    "index.f90": "integer :: a(2), i\ni = 3\na(i) = 0\nend\n",
    "tls.c": "__thread char big[1 << 20]; char *f(void) { return big; }\n",
    "Makefile": "all: gone.o\n",
}


@pytest.mark.parametrize(
    ("command", "stage", "advice"),
    [
        (
            "gcc -fno-pic -c pic.c && ar rc libp.a pic.o && gcc -shared -u f libp.a",
            "link",
            "libp.a",
        ),
        ("gcc pic.c one.c", "link", "-fcommon"),
        ("gfortran -c calls.f90", "compile", "-fallow-argument-mismatch"),
        ("gfortran -fcheck=bounds index.f90 && ./a.out", "run", "out of bounds"),
        ("gcc trap.c && ./a.out; exit 1", "run", "-march"),
        ("make", "compile", "gone.o"),
        (
            "gcc -shared -fPIC -ftls-model=initial-exec tls.c -o libt.so && "
            f"{sys.executable} -c 'import ctypes; ctypes.CDLL(\"./libt.so\")'",
            "load",
            "LD_PRELOAD=./libt.so",
        ),
    ],
    ids=range(7),
)
def test_real_tools(tmp_path, command, stage, advice):
    report = report_of(Build(tmp_path, "gnu", SOURCES).log(command).read_bytes())
    (finding,) = report.findings
    assert (finding.stage, advice in words(finding), report.unchecked) == (stage, True, ())


def test_a_real_conflict_is_cut_down(tmp_path):
    for name, version, needs in (("tidal", 1, "grid>=2"), ("grid", 1, ""), ("grid", 2, "")):
        with zipfile.ZipFile(tmp_path / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            fields = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
            fields += needs and f"Requires-Dist: {needs}\n"
            wheel.writestr(f"{name}-{version}.dist-info/METADATA", fields)
    flags = f"--dry-run --no-index --no-cache -f . -p {sys.executable} --target t"
    log = Build(tmp_path, "gnu", {}).log(f"{uv.find_uv_bin()} pip install {flags} tidal==1 grid==1")
    (finding,) = report_of(log.read_bytes()).findings
    assert (finding.rule, finding.stage) == ("unsolvable", "solve")
    assert "grid>=2" in finding.message and "grid==1" in finding.message
