{% set version = "0.2.0" %}
{% set build = 0 %}

{% set cuda_version = cuda_compiler_version | default("None") %}
{% set cuda_major = 0 if cuda_version == "None" else cuda_version.split(".")[0] | int %}
{% set device = "cuda" ~ cuda_version.replace(".", "") if cuda_major else "cpu" %}
{% set toolchain = "intel" if c_compiler == "dpcpp" else c_compiler %}
{% set mpi = mpi | default("nompi") %}
{% set flavor = device ~ "_" ~ toolchain ~ "_" ~ mpi %}

# The highest build number wins: the newest CUDA that the driver supports, then gcc, then no MPI.
{% set build = build + (1000 * (cuda_major - 11) if cuda_major else 0) %}
{% set build = build + (400 if toolchain == "gcc" else 0) %}
{% set build = build + {"nompi": 200, "openmpi": 100}.get(mpi, 0) %}

package:
  name: hetrun
  version: {{ version }}

source:
  path: src

build:
  number: {{ build }}
  string: {{ flavor }}_h{{ PKG_HASH }}_{{ build }}
  skip: true  # [not linux or (c_compiler == "dpcpp" and not x86_64)]
  run_exports:
    - {{ pin_subpackage("hetrun", max_pin="x.x") }} {{ flavor }}_*
  # Intel's compiler asks for its SYCL and OpenCL runtimes, 700 MB that we never load.
  ignore_run_exports_from:  # [c_compiler == "dpcpp"]
    - dpcpp_{{ target_platform }}  # [c_compiler == "dpcpp"]

requirements:
  build:
    - {{ compiler("c") }}
    - {{ compiler("cxx") }}
    - {{ stdlib("c") }}
    - {{ compiler("cuda") }}  # [cuda_compiler_version != "None"]
    - gcc_{{ target_platform }} {{ gnu_version }}.*  # [c_compiler == "dpcpp"]
    - gxx_{{ target_platform }} {{ gnu_version }}.*  # [c_compiler == "dpcpp"]
    - cmake >=3.24
    - ninja
  host:
    - cuda-version {{ cuda_compiler_version }}.*  # [cuda_compiler_version != "None"]
    - cuda-cudart-dev  # [cuda_compiler_version != "None"]
    - intel-cmplr-lib-rt {{ c_compiler_version }}.*  # [c_compiler == "dpcpp"]
    - openmpi  # [mpi == "openmpi"]
    - mpich  # [mpi == "mpich"]
  run:
    # To install a CUDA build where there is no driver, set CONDA_OVERRIDE_CUDA.
    - __cuda >={{ cuda_major }}  # [cuda_compiler_version != "None"]

test:
  requires:
    - gcc_{{ target_platform }} {{ gnu_version }}.*  # [build_platform == target_platform]
    - gcc_{{ target_platform }} >={{ gnu_version }}  # [build_platform != target_platform]
    - {{ stdlib("c") }}
    - cmake  # [build_platform == target_platform]
    - ninja  # [build_platform == target_platform]
    - pkg-config  # [build_platform == target_platform]
  files:
    - consumer
  commands:
    - bash consumer/run.sh {{ mpi }} {{ cuda_version }} {{ toolchain }} {{ "native" if build_platform == target_platform else "emulated" }}

about:
  summary: A small task runtime for CPUs, CUDA GPUs and MPI ranks
  description: |
    Register buffers and submit tasks that read and write them. hetrun infers the dependencies,
    runs each task on CPU threads or a GPU, and copies a buffer only when it is stale.
    Select a variant by build string, for example "hetrun=*=cuda129_gcc_openmpi_*".
  license: Apache-2.0
  license_file: LICENSE
