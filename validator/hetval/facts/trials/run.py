"""Load each file of a scene for real, in a child process with a time limit."""

import functools
import os
import re
import signal
import sys
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from hetval.analysis.loading import roles
from hetval.analysis.python.startup import is_in_site
from hetval.binary.loader.ldso import THIS_MACHINE
from hetval.binary.mapped import holds
from hetval.errors import ToolError
from hetval.facts.trials.importing import import_of, wrappers_of
from hetval.knowledge import system
from hetval.model.binary import Binary
from hetval.model.scene import Process, Scene
from hetval.model.trial import COMPLAINT, Method, Trial
from hetval.processes import TimeLimitError, last_lines, run_logged

SECONDS = {"import": 60, "link": 20, "dlopen": 20, "trace": 20}
_CHILD = Path(__file__).with_name("child.py")
_TRACING = ("LD_TRACE_LOADED_OBJECTS=1", "LD_WARN=1", "LD_BIND_NOW=1")  # as `ldd -r` does
_MOST_OUTPUT = 16 << 20
_EXITED = "exits with 0"


def has_gpu() -> bool:
    """Whether NVIDIA's driver is loaded here."""
    return os.path.exists("/dev/nvidiactl")


def try_all(
    scene: Scene, doubted: Collection[Binary], opened: Collection[Binary]
) -> dict[Binary, Trial | str]:
    """Each file's trial, or why there can be none.

    Of the `doubted`, all that the loader objects to is listed. The `opened` are given to dlopen.
    """
    trials = _Trials(scene, doubted)

    def method(binary: Binary) -> Method | None:
        if binary.kind == "executable":
            return "trace" if binary.format != "elf" or binary.interpreter else None
        if roles.is_python_extension(binary) or roles.other_module(binary):
            return "import"
        if system.is_glibc(binary.name):
            return None
        if "malloc" in binary.export_names:  # a sanitizer or an allocator would take over
            return "trace"
        return "dlopen" if binary in opened or is_in_site(scene, binary) else "link"

    smallest_first = sorted(scene.processes, key=lambda process: len(process.loaded))
    chosen = [(process, how) for process in smallest_first if (how := method(process.root))]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        done = pool.map(lambda pair: trials.of(*pair), chosen)
        return {process.root: trial for (process, _), trial in zip(chosen, done, strict=True)}


class _Trials:
    def __init__(self, scene: Scene, doubted: Collection[Binary]):
        self._scene, self._doubted = scene, doubted
        self._hung: dict[Binary, Trial] = {}
        self._loader = next((b.interpreter for b in scene.c_library() if b.interpreter), "")

    def of(self, process: Process, method: Method) -> Trial | str:
        root = process.root
        loader = root.interpreter if root.kind == "executable" else self._loader
        if root.format != "elf" or sys.platform != "linux" or not system.is_glibc(loader):
            return "only files for Linux with glibc are loaded, and only on such a machine"
        if root.machine != THIS_MACHINE:
            return f"it is for {root.machine}, and this machine is {THIS_MACHINE}"
        if hung := next(filter(None, map(self._hung.get, process.loaded)), None):
            return hung._replace(method=method)
        with TemporaryDirectory(prefix="hetval-") as folder:
            run = _Run(Path(folder), self._scene.target.library_path)
            trace = functools.partial(run.trace, root, loader)
            trial = trace() if method == "trace" else self._load(run, root, method)
            if isinstance(trial, Trial) and not trial.loaded and root in self._doubted:
                trial = trial._replace(traced=(trial if method == "trace" else trace()).traced)
        if isinstance(trial, str):
            return trial
        if run.hung:
            self._hung[root] = trial
        return trial._replace(had_gpu=has_gpu())

    def _load(self, run: "_Run", library: Binary, method: Method) -> Trial | str:
        if method == "link":
            trial = run.link(library, self._loader)
            if trial.loaded or trial.complaints() or run.hung:
                return trial
            # It may only have disturbed `cat`, by taking its output or its functions.
            second = run.python("dlopen", sys.executable, library)
            return second if second.loaded else trial
        if method == "dlopen":
            return run.python(method, sys.executable, library)
        if not (how := import_of(library.path, self._scene.target)):
            return "no Python of the version that it is built for is here"
        trial = run.python(method, how.python, library, how.module, *how.folders)
        if trial.loaded:  # the name may lead to another build of the module
            return trial if str(library.path) in trial.files else ""
        for wrapper in () if run.hung else wrappers_of(how.module, library.path, self._scene):
            second = run.python(method, how.python, library, wrapper, *how.folders)
            if second.loaded and str(library.path) in second.files:
                return second
        return trial


class _Run:
    """Commands in a scratch folder, without this shell's settings for the loader."""

    def __init__(self, folder: Path, library_path: Sequence[str]):
        self._folder, self.hung = folder, False
        self._log, self._out = folder / "hetval.log", folder / "hetval.out"
        self._env = ["env", "-u", "LD_PRELOAD", "-u", "LD_AUDIT", "-u", "LD_LIBRARY_PATH"]
        self._env += ["LC_MESSAGES=C", "LANGUAGE=C"]
        self._env += [f"LD_LIBRARY_PATH={':'.join(library_path)}"] if library_path else []

    def link(self, library: Binary, loader: str) -> Trial:
        """`cat` links only libc, and prints the map only if every constructor has returned."""
        (self._folder / "lib").symlink_to(library.path.parent)  # LD_PRELOAD splits at spaces
        path = str(library.path)
        if re.search("[ :]", path):
            path = f"{self._folder}/lib/{library.path.name}"
        # The option, since glibc 2.30, doesn't reach the programs that a constructor starts.
        has_option = holds(Path(loader), b"--preload")
        preload = [loader, "--preload", path] if has_option else [f"LD_PRELOAD={path}"]
        command = ["LD_BIND_NOW=1", *preload, "/bin/cat", "/proc/self/maps"]
        ended = self._run("link", command, self._out)
        files = _mapped(self._text(self._out))
        if str(library.path) in files:
            return Trial("link", True, files=files)
        return Trial("link", False, self._said(), "" if files else ended)

    def python(self, method: Method, python: str, library: Binary, *words: str) -> Trial:
        path = f"PATH={os.path.dirname(python)}:{os.environ.get('PATH', '')}"
        files = map(str, (_CHILD, self._out, library.path))
        self._out.unlink(missing_ok=True)
        ended = self._run(method, [path, python, "-I", "-B", *files, *words])
        if not self._out.exists():
            return Trial(method, False, self._said(), ended)
        failure, lacks, in_package, maps = self._text(self._out).split("\n", 3)
        said = tuple(failure.split("\t")) if failure else ()
        return Trial(method, not failure, said, "", _mapped(maps), lacks, bool(in_package))

    def trace(self, binary: Binary, loader: str) -> Trial:
        self._log.write_bytes(b"")
        ended = self._run("trace", [*_TRACING, loader, binary.path])
        text = self._text(self._log)
        said = tuple(line.strip() for line in text.splitlines() if COMPLAINT.search(line))
        if not said and ended == _EXITED:
            return Trial("trace", True, files=frozenset(re.findall(r"=> (/.*) \(0x", text)))
        return Trial("trace", False, said[:5] or self._said(), "" if said else ended, traced=text)

    def _run(self, method: Method, command: Sequence[str | Path], out: Path | None = None) -> str:
        """How it ended."""
        whole, minutes = [*self._env, *command], SECONDS[method] / 60
        try:
            run_logged(whole, self._log, minutes=minutes, cwd=self._folder, stdout=out)
        except TimeLimitError:
            self.hung = True
            return f"is still at it after {SECONDS[method]} seconds"
        except ToolError as error:
            status = int(str(error).rpartition(" ")[2])
            killed = status - 128 in set(signal.Signals)
            return (
                f"dies of {signal.Signals(status - 128).name}" if killed else f"exits with {status}"
            )
        return _EXITED

    def _said(self) -> tuple[str, ...]:
        return tuple(line.removeprefix("/bin/cat: ") for line in last_lines(self._log, 5))

    @staticmethod
    def _text(path: Path) -> str:
        with path.open("rb") as file:
            return os.fsdecode(file.read(_MOST_OUTPUT))


def _mapped(maps: str) -> frozenset[str]:
    return frozenset(re.findall(r"(?m)^[0-9a-f]+-[0-9a-f]+ (?:\S+ +){4}(/.*)", maps))
