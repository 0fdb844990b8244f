"""Hold `check --on here` against real kernel launches.

`build FOLDER` needs conda-forge's toolkits and no GPU. `judge FOLDER` needs a GPU and no toolkit.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

KERNEL = """
__global__ void NAME_kernel(int *x) { *x = 7; }
extern "C" int NAME() {
  int *x, got = 0;
  if (int error = cudaMalloc(&x, 4)) return error;
  NAME_kernel<<<1, 1>>>(x);
  if (int error = cudaGetLastError()) return error;
  if (int error = cudaMemcpy(&got, x, 4, cudaMemcpyDeviceToHost)) return error;
  return got == 7 ? 0 : -1;
}
"""
SOURCES = {
    "one.cu": KERNEL.replace("NAME", "one"),
    "two.cu": KERNEL.replace("NAME", "two"),
    "one.c": "int one(void); int launch(void) { return one(); }",
    "both.c": "int one(void), two(void); int launch(void) { int e = one(); return e ? e : two(); }",
    # Either call only fails for its arguments.
    "old.c": "int one(void), cuLogsCurrent(void *, int);"
    "int launch(void) { int e = one(); cuLogsCurrent(0, 0); return e; }",
    "new.c": "int one(void), cuGraphGetId(void *, void *);"
    "int launch(void) { int e = one(); cuGraphGetId(0, 0); return e; }",
}
NEWER = ("gcc 14.*", "gxx 14.*", "cuda-nvcc-impl", "cuda-cudart-dev", "cuda-driver-dev")
LINK = "nvcc -shared -Xcompiler -fPIC -Xlinker -rpath,'$ORIGIN' -Wno-deprecated-gpu-targets"


def code(*targets):
    return " ".join(f"-gencode arch=compute_{t.partition('_')[2]},code={t}" for t in targets)


def library(*targets, flags="", main="one.c"):
    return f"{LINK} {code(*targets)} one.cu {main} -o libcase.so {flags}"


def mixed(first, second):
    compiled = f"nvcc -c -Xcompiler -fPIC {code(second)} two.cu"
    return f"{compiled} && {library(first, main='both.c two.o')}"


def through_dependency(target):
    inner = f"{LINK} {code(target)} one.cu -o libinner.so"
    return f"{inner} && gcc -shared -fPIC one.c -o libcase.so -L. -linner -Wl,-rpath,'$ORIGIN'"


SHARED, RDC, DRIVER = "-cudart shared", "-rdc=true", "-L$STUBS -lcuda"
# The toolkit, the command, and what happened on an H100 with driver 580.178.04.
CASES = {
    "sm_90, CUDA 12.9": ("12.9", library("sm_90"), True),
    "sm_90, CUDA 12.9, shared cudart": ("12.9", library("sm_90", flags=SHARED), True),
    "sm_90, CUDA 13.0, stripped": ("13.0", library("sm_90", flags="-Xlinker -s"), True),
    "sm_90, CUDA 13.2, shared cudart": ("13.2", library("sm_90", flags=SHARED), True),
    "sm_70 and sm_80": ("12.9", library("sm_70", "sm_80"), False),
    "sm_89": ("13.0", library("sm_89"), False),
    "sm_90a": ("12.9", library("sm_90a"), True),
    "sm_100 with its PTX": ("13.0", library("sm_100", "compute_100"), False),
    "sm_100f": ("13.0", library("sm_100f"), False),
    "PTX for 7.0": ("12.9", library("compute_70"), True),
    "PTX for 9.0a": ("13.0", library("compute_90a"), True),
    "PTX for 10.0f": ("13.0", library("compute_100f"), False),
    "PTX from CUDA 13.2": ("13.2", library("compute_80"), False),
    "sm_80, and PTX from CUDA 13.2": ("13.2", library("sm_80", "compute_80"), False),
    "sm_90, and PTX from CUDA 13.2": ("13.2", library("sm_90", "compute_90"), True),
    "two files: sm_90 and sm_80": ("12.9", mixed("sm_90", "sm_80"), False),
    "two files: sm_90 and PTX": ("13.0", mixed("sm_90", "compute_75"), True),
    "two files: sm_90 and PTX from CUDA 13.2": ("13.2", mixed("sm_90", "compute_75"), False),
    "sm_90, compressed for size": ("13.0", library("sm_90", flags="--compress-mode=size"), True),
    "sm_86, all compressed": ("12.9", library("sm_86", flags="-Xfatbin -compress-all"), False),
    "relocatable sm_90": ("13.0", library("sm_90", flags=RDC), True),
    "relocatable sm_80": ("13.0", library("sm_80", flags=RDC), False),
    "relocatable sm_80 with its PTX": ("12.9", library("sm_80", "compute_80", flags=RDC), True),
    "a driver function of CUDA 12.9": ("13.2", library("sm_90", flags=DRIVER, main="old.c"), True),
    "a driver function of CUDA 13.1": ("13.2", library("sm_90", flags=DRIVER, main="new.c"), False),
    "sm_90 in a dependency": ("13.0", through_dependency("sm_90"), True),
    "sm_80 in a dependency": ("13.0", through_dependency("sm_80"), False),
}  # fmt: skip
LAUNCH = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).launch())"


def build(folder):
    """Each case in a folder of its own, with the shared cudart that it needs."""
    from tests.support.toolchains import toolchain

    newer = toolchain("cuda-newer", *NEWER, "cuda-version 13.2.*")
    tools = {"12.9": toolchain("cuda12"), "13.0": toolchain("cuda13"), "13.2": newer}
    for number, (cuda, command, _) in enumerate(CASES.values()):
        home, lib = folder / str(number), tools[cuda].prefix / "targets/x86_64-linux/lib"
        home.mkdir(parents=True)
        for name, text in SOURCES.items():
            (home / name).write_text(text)
        tools[cuda].run(command, cwd=home, env={"STUBS": f"{lib}/stubs"})
        if SHARED in command:
            shutil.copy(lib / f"libcudart.so.{cuda[:2]}", home)


def errors(folder, number, machine):
    """The rules by which hetval fails one case."""
    check = ["check", f"{folder}/{number}/libcase.so", "--on", machine, "--format", "json"]
    done = subprocess.run([sys.executable, "-m", "hetval", *check], capture_output=True)
    report = json.loads(done.stdout)
    assert report["verdict"] != "incomplete", report
    return sorted({item["rule"] for item in report["findings"] if item["severity"] == "error"})


def judge(folder):
    """Print a row for each case, and return those where hetval and the launch disagree."""
    wrong = []
    for number, name in enumerate(CASES):
        command = [sys.executable, "-c", LAUNCH, f"{folder}/{number}/libcase.so"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        said = done.stdout.strip() or done.stderr.rpartition(".so: ")[2].strip()
        rules = errors(folder, number, "here")
        outcome = "runs" if said == "0" else f"error {said}"
        print(f"| {name} | {outcome} | {', '.join(rules) or 'pass'} |")
        wrong += [name] if (said == "0") == bool(rules) else []
    print(f"{len(CASES) - len(wrong)} of {len(CASES)} agree")
    return wrong


if __name__ == "__main__":
    sys.exit(bool({"build": build, "judge": judge}[sys.argv[1]](Path(sys.argv[2]).resolve())))
