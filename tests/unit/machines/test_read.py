"""Descriptions as people type them, and as `hetval machine` writes them."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hetval as api
from hetval.errors import InputError
from hetval.facts import machine as facts
from hetval.machines.read import KEYS, machines_from
from hetval.machines.write import to_data
from hetval.policy import load_policy
from tests.support.cluster import running_cluster
from tests.support.toolchains import toolchain

COMMAND = [sys.executable, "-m", "hetval", "machine"]


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def one(text):
    (machine,) = machines_from(text)
    return replace(machine, name="")


@pytest.mark.parametrize(
    ("text", "field", "value"),
    [
        ("gpu=sm_90a", "gpus", ("sm_90",)),
        ("GPU = 8.6", "gpus", ("sm_86",)),
        ("gpu=NVIDIA A100-SXM4-40GB", "gpus", ("sm_80",)),
        ("gpu=NVIDIA H100 80GB HBM3", "gpus", ("sm_90",)),
        ("gpu=Tesla V100-PCIE-16GB", "gpus", ("sm_70",)),
        ("gpu=GeForce RTX 4090", "gpus", ("sm_89",)),
        ("gpu=RTX A6000", "gpus", ("sm_86",)),
        ("gpu=gb200", "gpus", ("sm_100",)),
        ("gpu=t4,l40s,gpu=MI300X,glibc=2.28", "gpus", ("sm_75", "sm_89", "gfx942")),
        ("gpu=gfx90a:xnack+:sramecc+", "gpus", ("gfx90a:sramecc+:xnack+",)),
        ("gpu=gpu:a100:4", "gpus", ("sm_80",)),
        ("cpu=AMD EPYC 7742 64-Core Processor", "cpu", "zen2"),
        ("cpu=epyc-9654", "cpu", "zen4"),
        ("cpu=Intel(R) Xeon(R) Gold 6248R CPU @ 3.00GHz", "cpu", "cascadelake"),
        ("glibcxx=3.4.19", "libraries", {"libstdc++.so.6": ("GLIBCXX_3.4.19",)}),
        ("gpu=None", "gpus", ()),
        ("h100,zen2", "cpu", "zen2"),
        ("cpu=x86-64-v3 glibc=2.30", "glibc", (2, 30)),
        ("cpu=Sapphire Rapids", "cpu", "sapphirerapids"),
        ("cpu=znver4", "cpu", "zen4"),
        ("cpu=power9", "processor", "ppc64le"),
        ("cpu=graviton3", "processor", "aarch64"),
        ("driver=535.104.05", "driver", (535, 104, 5)),
        ("driver=R470,", "driver", (470,)),
        ("page_size=64KiB", "page_size", 65536),
        ("page-size=4096", "page_size", 4096),
        ("glibc=2.28-251.el8", "glibc", (2, 28)),
        ("mpi=Open MPI,intel-mpi", "mpi", ("mpich", "openmpi")),
        ("libstdc++=3.4.25", "libraries", {"libstdc++.so.6": ("GLIBCXX_3.4.25",)}),
        ("libstdcxx=4.8.5", "libraries", {"libstdc++.so.6": ("CXXABI_1.3.7", "GLIBCXX_3.4.19")}),
        ("libstdcxx=8", "libraries", {"libstdc++.so.6": ("CXXABI_1.3.11", "GLIBCXX_3.4.25")}),
        ("libstdcxx=12.2", "libraries", {"libstdc++.so.6": ("CXXABI_1.3.13", "GLIBCXX_3.4.30")}),
    ],
)
def test_pairs(text, field, value):
    assert getattr(one(text), field) == value


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("gpu=h101", "'h101' is no GPU"),
        ("gpu=sm_91", "'sm_91' is no GPU"),
        ("gpu=gfx11-generic", "is no GPU"),
        ("gpu=", "'gpu' has no value"),
        ("gup=h100", "did you mean 'gpu'?"),
        ("cpu=haswel", "did you mean 'haswell'?"),
        ("cpu=zen2,cpu=zen3", "takes one value"),
        ("cpu=zen2,processor=aarch64", "is not of its 'processor'"),
        ("driver=12.2", "goes under `cuda`"),
        ("driver=none,cuda=12.2", "has no driver"),
        ("glibc=2,28", "'28' is no machine"),
        ("cpu=native", "or use `--on here`"),
        ("here,gpu=h100", "'here' is a whole machine"),
        ("glibc=new", "no release of glibc"),
        ("page-size=5k", "no page size"),
        ("mpi=lam", "no MPI"),
        ("name=login", "describes nothing"),
        ("node.json", "no such file"),
    ],
)
def test_a_bad_value_is_named(hetval, text, said):
    outcome = hetval("check", sys.executable, "--on", text)
    assert (outcome.status, outcome.out) == (2, "")
    assert said in outcome.err


@pytest.mark.parametrize(
    "text",
    [
        '{"machine_format": 1, "gpu": ["a100"], "driver": 535, "glibc": 2.30, "cpu": null}',
        '\ufeff{\r\n\t"GPU":"sm_80",\r\n\t"driver":"535",\r\n\t"glibc":"2.30"\r\n}\r\n',
        "---\n# booster\nGPUs:\n  - A100\n\ndriver: '535'  \nglibc: 2.30 # el8\n",
    ],
)
def test_a_file_by_hand(tmp_path, text):
    (tmp_path / "node").write_text(text)
    assert one("node") == one("gpu=sm_80,driver=535,glibc=2.30")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"machine_format": 2, "new": 1}', "node:1: its format is '2'"),
        ('{"new": 1, "machine_format": 2}', "node:1: its format is '2'"),
        ("gpu: h100\nglibc: [2.17, 2.28]", "node:2: 'glibc' takes one value"),
        ("gpu: h100\nGPU: a100", "node:2: 'gpu' is given twice"),
        ("libraries: {mpi: true}", "no library's SONAME"),
        ("gpu=h100", "must hold 'key: value' pairs"),
        ('{"machine_format":1,"gpu":"h100"}\n{"machine_format":1,"gp', "node:2"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, said):
    (tmp_path / "node").write_text(text)
    with pytest.raises(InputError, match=said):
        machines_from("node")


WORDS = st.sampled_from(["h100", "2.28", "none", "zen2", "64k", "535", ""]) | st.text(max_size=6)
VALUES = st.recursive(
    WORDS, lambda x: st.lists(x, max_size=2) | st.dictionaries(WORDS, x), max_leaves=3
)


@settings(max_examples=50)
@given(st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=2))
def test_anything_is_refused_or_can_be_written_and_read_again(keys):
    with open("node.json", "w") as file:
        json.dump(keys, file)
    try:
        (machine,) = machines_from("node.json")
    except InputError:
        return
    with open("node.json", "w") as file:
        json.dump(to_data(machine), file, ensure_ascii=False)
    assert to_data(machines_from("node.json")[0]) == to_data(machine)


def test_every_way_of_recording_gives_this_machine(hetval, tmp_path):
    here = replace(facts.this_machine(), name="")
    libc = subprocess.check_output(["getconf", "GNU_LIBC_VERSION"], text=True).split()[1]
    assert api.machine(out="api.json").details["machine"]["glibc"] == libc
    assert here.processor == os.uname().machine
    (tmp_path / "report.json").write_text(hetval("machine").out)
    (tmp_path / "line.json").write_text(hetval("machine", format="text").out)
    assert [one(name) for name in ("api.json", "report.json", "line.json")] == [here] * 3


def test_nodes_that_differ_are_machines_of_their_own(tmp_path):
    nodes = [("a1", "sm_80"), ("a2", "sm_80"), ("h1", "sm_90")]
    lines = (json.dumps({"machine_format": 1, "host": host, "gpu": gpu}) for host, gpu in nodes)
    (tmp_path / "nodes").write_text("".join(f"{n}: {line}\n" for n, line in enumerate(lines)))
    found = {machine.name: machine.gpus for machine in machines_from("nodes")}
    assert found == {"nodes (a1)": ("sm_80",), "nodes (h1)": ("sm_90",)}


def test_tasks_of_one_srun(tmp_path):
    (tmp_path / "slurm").mkdir()
    with running_cluster(tmp_path / "slurm") as cluster:
        both = f"{' '.join(COMMAND)} -o shared.json >/dev/null && {' '.join(COMMAND)}"
        env = {**os.environ, "SLURM_CONF": str(cluster.config)}
        lines = subprocess.check_output(["srun", "-n3", "sh", "-c", both], env=env, timeout=120)
    (tmp_path / "lines.json").write_bytes(lines)
    assert len(lines.splitlines()) == 3
    assert one("lines.json") == one("shared.json") == replace(facts.this_machine(), name="")
    assert not list(tmp_path.glob(".*partial"))


def test_amd_gpus_are_read_from_the_kernel(tmp_path, monkeypatch):
    for node, (version, bits) in enumerate([(0, 0), (90010, 0x400_0000), (90402, 0), (110000, 0)]):
        (tmp_path / str(node)).mkdir()
        text = f"simd_count 4\ngfx_target_version {version}\ncapability {bits}\n"
        (tmp_path / f"{node}/properties").write_text(text)
    monkeypatch.setattr(facts, "KFD_NODES", tmp_path)
    monkeypatch.setenv("HSA_XNACK", "1")
    found = [gpu for gpu in facts.this_machine().gpus if gpu.startswith("gfx")]
    assert found == ["gfx90a:sramecc+:xnack+", "gfx942:sramecc-:xnack+", "gfx1100"]


NVML = """
int nvmlInitWithFlags(int flags) { return STATUS; }
int nvmlShutdown(void) { return 0; }
int nvmlDeviceGetCount_v2(int *count) { *count = 3; return 0; }
int nvmlDeviceGetHandleByIndex_v2(int index, long *device) { *device = index + 1; return 0; }
int nvmlDeviceGetCudaComputeCapability(long device, int *major, int *minor) {
  *major = device < 3 ? 8 : 12; *minor = 0; return 0;
}
int nvmlSystemGetDriverVersion(char *to) { __builtin_strcpy(to, "535.104.05"); return 0; }
int nvmlSystemGetCudaDriverVersion_v2(int *version) { *version = 12090; return 0; }
"""


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        (0, [["sm_80", "sm_120"], "535.104.05", "12.9"]),
        (9, [[], "none", None]),  # the driver is not loaded
        (18, [None, None, None]),  # its library and its kernel module differ
    ],
)
def test_what_nvml_answers_and_what_modules_add(tmp_path, status, expected):
    (tmp_path / "nvml.c").write_text(NVML)
    build = f"gcc -shared -fPIC -DSTATUS={status} nvml.c -o libnvidia-ml.so.1"
    toolchain("gnu").run(f"{build}; cp libnvidia-ml.so.1 libmpi.so.12", cwd=tmp_path)
    env = {**os.environ, "LD_LIBRARY_PATH": str(tmp_path)}
    done = subprocess.run(COMMAND, env=env, capture_output=True, text=True, check=True)
    data = json.loads(done.stdout)
    assert [data.get(key) for key in ("gpu", "driver", "cuda")] == expected
    assert ("left out" in done.stderr) == (status == 18)
    assert "mpich" in data["mpi"]


def test_promises(tmp_path):
    (tmp_path / "recipe").mkdir()
    (tmp_path / "recipe/node.yaml").write_text("gpu: t4")
    policy = tmp_path / "recipe/hetval.yaml"
    policy.write_text("machines:\n- node.yaml\n- a100\n- {gpu: [h100], variant: cuda=13}\n")
    found = [(m.name, m.gpus, variant) for m, variant in load_policy(policy).machines]
    assert found == [
        ("node.yaml", ("sm_75",), ()),
        ("a100", ("sm_80",), ()),
        ("gpu=h100", ("sm_90",), ("cuda=13",)),
    ]
    policy.write_text("machines:\n  login: glibc=2.17\n  booster:\n    gpu: a100\n")
    assert [machine.name for machine, _ in load_policy(policy).machines] == ["login", "booster"]
    policy.write_text("machines:\n- gpu: a100\n  glibc: old\n- cpu=zen99\n")
    with pytest.raises(InputError, match=r"yaml:3: 'old' is no release.*\n.*yaml:4: .*'zen99'"):
        load_policy(policy)
