import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetval.errors import InputError
from hetval.knowledge import gpus, nvidia
from hetval.model.gpu import Arch
from tests.support.toolchains import toolchain


def parsed(text, **options):
    return tuple(arch.name for arch in nvidia.parse_archs(text, **options))


def named(names):
    return [gpus.arch_named(name) for name in names]


@pytest.mark.parametrize(
    ("text", "archs"),
    [
        ("75-real;80;90a-virtual", "sm_75 sm_80 compute_80 compute_90a"),
        ('-DCMAKE_CUDA_ARCHITECTURES="100f-real;120"', "sm_100f sm_120 compute_120"),
        ("cuda_arch=80,90a", "sm_80 sm_90a compute_80 compute_90a"),
        ("7.5 8.6;9.0a 12.0+PTX", "sm_75 sm_86 sm_90a sm_120 compute_120"),
        ("Blackwell", "sm_100 sm_103 sm_120 sm_121 compute_121"),
        ("Turing", "sm_75 compute_75"),
        ("\ufeffSM_80, Compute_90\r\n\r\n", "sm_80 compute_90"),
        ("-O2 -gencode arch=compute_80,code=sm_86 -lineinfo", "sm_86"),
        ("--generate-code=arch=compute_90,code=[compute_90,sm_90]", "sm_90 compute_90"),
        ('-gencode=arch=compute_70,code=\\"sm_70,compute_70\\"', "sm_70 compute_70"),
        ("arch=compute_80,code=sm_80", "sm_80"),
        ("-arch=sm_80", "sm_80 compute_80"),
        ("-arch sm_90a", "sm_90a compute_90 compute_90a"),
        ("-arch=compute_80 -code=sm_80,sm_86", "sm_80 sm_86"),
        ("-arch=native", ""),
        ("all-major", ""),
        ("", ""),
    ],
)
def test_spellings(text, archs):
    assert parsed(text) == tuple(archs.split())


@pytest.mark.parametrize("arch", ["sm_80", "sm_90a", "sm_100f", "compute_90a", "compute_100f"])
def test_a_lone_arch_option_means_what_nvcc_makes_of_it(arch, tmp_path):
    steps = toolchain("cuda13").run(f"nvcc -dryrun -arch={arch} -c a.cu", tmp_path).stdout
    images = re.findall(r"kind=(elf|ptx),sm=(\w+)", steps)
    made = gpus.names_of(
        named(f"{'sm' if kind == 'elf' else 'compute'}_{sm}" for kind, sm in images)
    )
    assert parsed(f"-arch={arch}") == made


def test_tegra_takes_ptx_but_no_other_gpus_machine_code():
    assert [gpus.runs_on(code, nvidia.arch(87)) for code in named(["sm_80", "compute_80"])] == [
        False,
        True,
    ]


def test_a_bare_number_can_mean_machine_code_alone():
    assert parsed("80 90-virtual", bare="real") == ("sm_80", "compute_90")


@pytest.mark.parametrize("text", ["8", "sm_8o", "gfx90a", "80-reel", "8.0.1"])
def test_nonsense_is_named(text):
    with pytest.raises(InputError, match=f"'{text}' is not a GPU architecture"):
        parsed(text)


@given(st.text("sm_compute0189.af+PTX-realvirtu;, =gnd[]", max_size=30))
def test_any_text_is_refused_or_gives_names_that_parse_to_themselves(text):
    try:
        archs = parsed(text)
    except InputError:
        return
    assert parsed(" ".join(archs)) == archs


@pytest.mark.parametrize(
    ("code", "running"),
    [
        ("sm_80", (80, 86, 89)),
        ("sm_86", (86, 89)),
        ("sm_87", (87,)),
        ("sm_90a", (90,)),
        ("compute_90a", (90,)),
        ("compute_90", (90, 100, 103, 107, 120, 121)),
        ("sm_100f", (100, 103, 107)),
        ("compute_100f", (100, 103, 107)),
        ("sm_100a", (100,)),
        ("sm_101", (101,)),
    ],
)
def test_which_gpus_run_it(code, running):
    assert tuple(gpu.number for gpu in gpus.gpus_running(named([code]))) == running


def test_lost_gpus_allow_for_ptx_and_minor_versions():
    assert gpus.lost_gpus(named(["sm_70", "sm_86"]), named(["sm_75", "sm_80"])) == ("sm_70",)
    assert gpus.lost_gpus(named(["sm_80", "sm_90"]), named(["compute_75"])) == ()
    assert gpus.lost_gpus(named(["compute_100"]), named(["sm_100"])) == ("sm_120", "sm_121")
    assert gpus.lost_gpus(named(["sm_101"]), named(["sm_110"])) == ()


@pytest.mark.parametrize(
    ("ptx", "cuda"), [((7, 8), (11, 8)), ((8, 5), (12, 5)), ((8, 8), (12, 9)), ((9, 0), (13, 0))]
)
def test_the_driver_that_ptx_needs(ptx, cuda):
    assert nvidia.cuda_for_ptx(ptx) == cuda


def test_the_branch_of_a_driver():
    assert nvidia.describe_driver(nvidia.cuda_for_ptx((9, 2))).endswith("13.2 (595 or later)")
    assert nvidia.describe_driver((99, 0)) == "a driver for CUDA 99.0"


def test_one_vendors_code_never_serves_anothers_gpu():
    ptx, other = gpus.arch_named("compute_50"), Arch("other", False, 90, "gfx90")
    assert gpus.runs_on(ptx, nvidia.arch(90))
    assert not gpus.runs_on(ptx, other)
