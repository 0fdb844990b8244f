"""The architectures that a recipe's scripts choose for one variant."""

import pytest

from hetval.ecosystems.conda import gpu_lists, nvcc
from hetval.ecosystems.conda.solver import Solver
from hetval.knowledge.gpus import names_of
from hetval.model.recipe import Output, Recipe, Rendering
from tests.support.recipes import write

BY_VERSION = """
if [[ "${cuda_compiler_version}" == None ]]; then exit 0; fi
if [[ $OSTYPE == darwin* || ${arm_variant_type} == tegra ]]; then
  export TORCH_CUDA_ARCH_LIST=8.7
elif [[ ${cuda_compiler_version} == 12.* && $target_platform == linux-64 ]]; then
  export TORCH_CUDA_ARCH_LIST="5.0 8.0"
else
  case $cuda_compiler_version in
    13.[01]) export TORCH_CUDA_ARCH_LIST="7.5;9.0" ;;
    *) echo "no TORCH_CUDA_ARCH_LIST=3.5 here"; exit 1
  esac
fi
export TORCH_CUDA_ARCH_LIST="${TORCH_CUDA_ARCH_LIST}+PTX"
$PYTHON -m pip install .
"""


@pytest.fixture
def rendering(tmp_path):
    def render(files, cuda="12.9", compiler="cuda-nvcc", **keys):
        files = {"build.sh": files} if isinstance(files, str) else files
        write(tmp_path, {"meta.yaml": "", **files})
        keys["cuda_compiler_version"] = cuda
        build = (f"{compiler}_linux-64 {cuda}.*", "gxx_linux-64 12.*")
        keys["cxx_compiler"] = "gxx"
        output = Output(
            "k", "1", "0", 0, keys, keys, build, *[()] * 3, {}, (), (), False, "", {}, ()
        )
        return Rendering(
            Recipe(tmp_path / "meta.yaml", (), platform="linux-64"), "k", (output,), keys
        )

    return render


def listed(rendering):
    return " ".join(names_of(nvcc.architectures(rendering)[0]))


@pytest.mark.parametrize(
    ("cuda", "keys", "expected"),
    [
        ("12.9", {}, "sm_50 sm_80 compute_80"),
        ("13.0", {}, "sm_75 sm_90 compute_90"),
        ("13.0", {"arm_variant_type": "tegra"}, "sm_87 compute_87"),
        ("13.2", {}, ""),
    ],
)
def test_each_variant_takes_its_own_branch(rendering, cuda, keys, expected):
    assert listed(rendering(BY_VERSION, cuda, **keys)) == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ('export CUDAARCHS="70-real;80"; cmake .', "sm_70 sm_80 compute_80"),
        ('A="80-real"; A+=";90-real"; cmake -DCMAKE_CUDA_ARCHITECTURES:STRING=$A', "sm_80 sm_90"),
        ("make MY_CUDA_ARCH=80", "sm_80"),  # only CMake is known to add PTX
        ('CUDAARCHS="80"; CUDA_ARCH_LIST=sm_80; cmake .', "sm_80"),
        ('o=(-DA=1\n -DCMAKE_CUDA_ARCHITECTURES="80-real")\n cmake "${o[@]}"', "sm_80"),
        ('X="$X -DGPU_ARCHS=80"; if [[ $CROSS ]]; then X="$X -DY"; fi; cmake $X', "sm_80"),
        ('[ "${cuda_compiler_version%.*}" -ge 13 ] && CUDAARCHS=75 || CUDAARCHS=60-real', "sm_60"),
        ('CUDA_ARCH_DIR=sbsa; TORCH_CUDA_ARCH_LIST="8.0 8.6" pip install .', "sm_80 sm_86"),
        ({"build.sh": ". $RECIPE_DIR/gpus.sh", "gpus.sh": "CUDAARCHS=80-real"}, "sm_80"),
        (
            {"meta.yaml": "outputs:\n- script: lib.sh # [unix]", "lib.sh": "CUDAARCHS=80-real"},
            "sm_80",
        ),
        ({"build.sh": "CUDAARCHS=80-real", "run_test.sh": "nvcc -arch=sm_52 a.cu"}, "sm_80"),
        ({"build.sh": "[ $cuda_compiler_version = 11 ] && sh old.sh", "old.sh": "GPU_ARCH=35"}, ""),
    ],
)
def test_a_list_that_is_certain(rendering, files, expected):
    assert listed(rendering(files)) == expected


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ("make", "states no list"),
        ("CUDAARCHS=35; unset CUDAARCHS; cmake .", "states no list"),
        ("CUDAARCHS=80; if [ -f big ]; then CUDAARCHS=90; fi; cmake .", "would tell CUDAARCHS"),
        ('if nvcc --version | grep 12; then cmake -DGPU_ARCH="35"; fi', "would tell GPU_ARCH"),
        ("CUDAARCHS=$(trim 7.5); cmake .", "would tell CUDAARCHS"),
        ("TORCH_CUDA_ARCH_LIST=$CF_TORCH_CUDA_ARCH_LIST", "would tell TORCH_CUDA_ARCH_LIST"),
        ("CUDAARCHS=80; cmake a; CUDAARCHS=90; cmake b", "several lists: 80 and 90"),
        ("CUDAARCHS=80; cmake -DCMAKE_CUDA_ARCHITECTURES=all-major", "`all-major`"),
        (
            {"meta.yaml": "- name: old\n  skip: a\n  script: a.sh", "a.sh": "GPU_ARCH=35"},
            "would tell",
        ),
        ({"build.sh": "sh $STEP.sh", "a.sh": "CUDAARCHS=35"}, "would tell CUDAARCHS"),
    ],
)
def test_any_other_is_unchecked_with_the_reason(rendering, files, why):
    assert listed(rendering(files)) == ""
    (unchecked,) = nvcc.check_nvcc(rendering(files), [])
    assert why in unchecked.why


def test_the_oldest_admitted_gpu_is_no_list(rendering):
    assert listed(rendering("", cuda_arch_version="7.0", CUDAARCHS="80-real")) == "sm_80"


def test_a_script_may_change_a_keys_list(rendering):
    assert listed(rendering('CUDAARCHS="$CUDAARCHS;90-real"', CUDAARCHS="80-real")) == "sm_80 sm_90"


def test_the_finding_points_at_the_variants_own_line(rendering):
    script = "case $cuda_compiler_version in\n12.*) CUDAARCHS=50;;\n13.*) CUDAARCHS=60;;\nesac"
    (finding,) = nvcc.check_nvcc(rendering(script, "13.0"), [])
    assert (finding.message, finding.line) == ("CUDA 13.0 can't compile for sm_60", 3)


@pytest.mark.parametrize("compiler", ["cuda-nvcc", "nvcc", "cuda", "our-own"])
@pytest.mark.parametrize("cuda", ["11.8", "12.7", "13", "14.0"])
def test_a_toolkit_without_known_limits_is_never_silent(rendering, cuda, compiler):
    first, *_ = nvcc.check_nvcc(rendering("", cuda, compiler), [])
    assert f"the limits of CUDA {cuda} are unknown" in first.why


def test_the_activations_list_is_read_and_never_promised(rendering):
    tools = Solver().search("cuda-nvcc_linux-64 13.0.*")[-1:]
    assert gpu_lists.activation(tools)["CUDAARCHS"].startswith("75-real;80-real;")

    plain = rendering("cmake .", "13.0")
    assert (listed(plain), nvcc.default_architectures(plain, tools)[0].name) == ("", "sm_75")
    (unchecked,) = nvcc.check_nvcc(plain, tools)
    assert "nvcc's activation: sm_75 sm_80" in unchecked.why

    finding, _ = nvcc.check_nvcc(rendering('export CUDAARCHS="70;$CUDAARCHS"', "13.0"), tools)
    assert (finding.severity, finding.message) == ("warning", "CUDA 13.0 can't compile for sm_70")
    assert nvcc.default_architectures(rendering("CUDAARCHS=80", "13.0"), tools) == ()
