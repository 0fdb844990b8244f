"""The matrix rules, on recipes that conda-build and rattler-build really render."""

import pytest

from tests.support.recipes import write

CUDA_RECIPE = """
package: {name: kernels, version: "1.0"}
build:
  string: %s
requirements:
  build:
    - {{ compiler("cxx") }}
    - {{ compiler("cuda") }}
  host:
    - {{ mpi }}
"""


def config(columns, mpis=("openmpi",)):
    """A variant file with one zipped column for each (CUDA, compiler, version, architectures)."""
    keys = ["cuda_compiler_version", "cxx_compiler", "cxx_compiler_version", "cuda_archs"]
    lists = {"cuda_compiler": ["cuda-nvcc"], "mpi": mpis}
    lists |= dict(zip(keys, zip(*columns, strict=True), strict=True))
    text = "".join(f"{k}:\n" + "".join(f'  - "{v}"\n' for v in vs) for k, vs in lists.items())
    return text + "zip_keys:\n  -\n" + "".join(f"    - {key}\n" for key in keys)


def cuda_recipe(folder, variants, script="make ARCHS=${cuda_archs}", string="h{{ PKG_HASH }}_0"):
    files = {"meta.yaml": CUDA_RECIPE % string, "conda_build_config.yaml": variants}
    return write(folder, files | {"build.sh": script})


def line_of(finding):
    with open(finding["file"]) as file:
        return file.read().splitlines()[finding["line"] - 1]


def test_toolkit_limits(hetval, tmp_path, compilers):
    columns = [
        ("12.9", "gxx", "14", "70;90a"),
        ("12.9", "gxx", "15", "80"),
        ("12.9", "clangxx", "19", "80"),
        ("12.9", "clangxx", "20", "80"),
        ("13.0", "gxx", "15", "70-real;80"),
        ("13.0", "dpcpp", "2025.3", "80"),
        ("12.4", "gxx", "13", "100"),
        ("14.0", "gxx", "15", "50"),
    ]
    result = hetval("matrix", cuda_recipe(tmp_path, config(columns)), "-c", compilers)

    assert result.status == 1
    assert sorted((f["rule"], f["message"]) for f in result.findings()) == [
        ("gpu-arch-unsupported", "CUDA 12.4 can't compile for sm_100"),
        ("gpu-arch-unsupported", "CUDA 13.0 can't compile for sm_70"),
        ("host-compiler", "CUDA 12.9 accepts clang up to 19 as nvcc's host, not 20"),
        ("host-compiler", "CUDA 12.9 accepts gcc up to 14 as nvcc's host, not 15"),
        ("host-compiler", "CUDA 13.0 refuses icpx as nvcc's host"),
    ]
    assert line_of(result.findings("gpu-arch-unsupported")[0]) == "cuda_archs:"
    resolved = [v for v in result.json["variants"] if v["status"] == "resolved"]
    assert sorted((v["cuda"], v["compiler"]) for v in resolved) == [
        ("12.9", "clang"),
        ("12.9", "gcc"),
        ("14.0", "gcc"),
    ]
    unknown = {item["what"] for item in result.json["unchecked"] if "14.0" in item["why"]}
    assert unknown == {"host compiler", "GPU architectures"}


def test_all_rules_are_reported_together(hetval, tmp_path, compilers):
    columns = [("12.9", "gxx", "15", "80"), ("13.0", "gxx", "15", "60"), ("12.9", "gxx", "9", "80")]
    variants = config(columns, mpis=["openmpi", "mpich", "nonesuch"])
    variants = variants.replace('  - "9"\n', "") + "blas: [mkl, openblas]\nunused:\n  - a\n  - b\n"
    recipe = cuda_recipe(tmp_path, variants, string="cuda{{ cuda_compiler_version }}")

    result = hetval("matrix", recipe, "-c", compilers)

    by_rule = {finding["rule"]: finding for finding in result.findings()}
    assert by_rule.keys() == {
        "host-compiler",
        "gpu-arch-unsupported",
        "unsolvable",
        "filename-collision",
        "variant-config",
    }
    assert all(finding["fix"] for finding in result.findings())
    assert "differ in mpi " in by_rule["filename-collision"]["message"]
    assert "`nonesuch`" in by_rule["unsolvable"]["message"]
    assert {(f["severity"], line_of(f)) for f in result.findings("variant-config")} == {
        ("error", "blas: [mkl, openblas]"),
        ("error", "cxx_compiler_version:"),
        ("warning", "unused:"),
    }


RATTLER_RECIPE = """
package: {name: kernels, version: "1.0"}
requirements:
  build:
    - ${{ compiler("cxx") }}
    - ${{ compiler("cuda") }}
    - gxx_linux-64 14.*
"""
BY_VERSION = """
if [[ ${cuda_compiler_version} == 12.* ]]; then
  export CUDAARCHS="60;80"
fi
"""


@pytest.mark.parametrize(
    ("compiler", "script", "expected"),
    [
        ("dpcpp", "", [("host-compiler", "error")]),
        ("dpcpp", "# export CUDAHOSTCXX=$GXX", [("host-compiler", "error")]),
        ("dpcpp", "nvcc -ccbin $CXX a.cu", [("host-compiler", "error")]),
        ("dpcpp", 'export CUDAHOSTCXX="${GXX}"', []),
        ("dpcpp", "nvcc -allow-unsupported-compiler a.cu", [("host-compiler", "warning")]),
        ("gxx", 'cmake -DCMAKE_CUDA_ARCHITECTURES="60;80"', [("gpu-arch-unsupported", "error")]),
        ("gxx", 'cmake "-DCMAKE_CUDA_ARCHITECTURES=80;60"', [("gpu-arch-unsupported", "error")]),
        ("gxx", "export TORCH_CUDA_ARCH_LIST='7.0 9.0+PTX'", [("gpu-arch-unsupported", "error")]),
        ("gxx", "nvcc -gencode arch=compute_52,code=sm_52", [("gpu-arch-unsupported", "error")]),
        ("gxx", 'cmake -DCMAKE_CUDA_ARCHITECTURES="75;100f"', []),
        ("gxx", BY_VERSION, []),
    ],
)
def test_what_the_script_tells_nvcc(hetval, tmp_path, compilers, compiler, script, expected):
    variants = config([("13.0", compiler, "14" if compiler == "gxx" else "2025.3", "none")])
    write(tmp_path, {"recipe.yaml": RATTLER_RECIPE, "variants.yaml": variants, "build.sh": script})
    result = hetval("matrix", tmp_path, "-c", compilers)
    assert [(f["rule"], f["severity"]) for f in result.findings()] == expected


@pytest.mark.parametrize(
    ("requirements", "message"),
    [
        ("{build: [base, gxx_linux-64 99.*]}", "build environment has no solution: `gxx_linux-64"),
        ("{host: [base, openmpi, openmpi <5]}", "host environment has no solution: `openmpi <5`"),
        ("{host: [greedy, mpich]}", "run environment has no solution: `base >=2`"),
        ("{host: [greedy], ignore_run_exports: {by_name: [base]}}", None),
        ("{run: [base, __glibc >=2.99]}", None),
    ],
)
def test_unsolvable(hetval, tmp_path, compilers, requirements, message):
    recipe = f"package: {{name: a, version: '1'}}\nrequirements: {requirements}\n"
    result = hetval("matrix", write(tmp_path, {"recipe.yaml": recipe}), "-c", compilers)
    (variant,) = result.json["variants"]
    assert variant["status"] == ("unsolvable" if message else "resolved")
    assert [message in finding["message"] for finding in result.findings()] == [True] * bool(
        message
    )


def test_uneven_zip_in_a_rattler_recipe(hetval, tmp_path, compilers):
    variants = config([("12.9", "gxx", "14", "80")]).replace('"80"\n', '"80"\n  - "90"\n')
    write(tmp_path, {"recipe.yaml": RATTLER_RECIPE, "variants.yaml": variants})
    result = hetval("matrix", tmp_path, "-c", compilers)
    assert [finding["rule"] for finding in result.findings()] == ["variant-config"]


def test_an_unreachable_channel_is_not_unsolvable(hetval, tmp_path):
    recipe = "package: {name: a, version: '1'}\nrequirements: {host: [base]}\n"
    write(tmp_path, {"recipe.yaml": recipe})
    result = hetval("matrix", tmp_path, "-c", "http://127.0.0.1:9/channel")
    assert (result.status, result.findings()) == (3, [])
    assert "refused" in result.json["unchecked"][0]["why"]
