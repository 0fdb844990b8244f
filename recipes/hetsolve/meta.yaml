{% set version = "0.2.0" %}
{% set hetrun_version = "0.2" %}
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
  name: hetsolve
  version: {{ version }}

source:
  path: src

build:
  number: {{ build }}
  string: {{ flavor }}_h{{ PKG_HASH }}_{{ build }}
  skip: true  # [not linux or (c_compiler == "dpcpp" and not x86_64)]
  run_exports:
    - {{ pin_subpackage("hetsolve", max_pin="x.x") }} {{ flavor }}_*
  # Intel's compiler asks for its SYCL and OpenCL runtimes, 700 MB that we never load.
  # The Fortran module has no code, so nothing loads gfortran's runtime either.
  ignore_run_exports_from:
    - {{ fortran_compiler }}_{{ target_platform }}
    - dpcpp_{{ target_platform }}  # [c_compiler == "dpcpp"]

requirements:
  build:
    - {{ compiler("c") }}
    - {{ compiler("cxx") }}
    - {{ compiler("fortran") }}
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
    - hetrun {{ hetrun_version }}.* {{ flavor }}_*
    - zlib
  run:
    # The same CUDA, compiler and MPI. hetsolve reaches MPI through hetrun alone.
    - hetrun {{ hetrun_version }}.* {{ flavor }}_*
    # To install a CUDA build where there is no driver, set CONDA_OVERRIDE_CUDA.
    - __cuda >={{ cuda_major }}  # [cuda_compiler_version != "None"]

test:
  requires:
    - gcc_{{ target_platform }} {{ gnu_version }}.*
    - gxx_{{ target_platform }} {{ gnu_version }}.*
    - {{ compiler("fortran") }}
    - {{ stdlib("c") }}
    - cmake
    - ninja
    - pkg-config
  files:
    - consumer
  commands:
    - bash consumer/run.sh {{ mpi }}

about:
  summary: BiCGStab, CG and GMRES for sparse matrices on CPUs, CUDA GPUs and MPI ranks
  description: |
    Krylov solvers for CSR matrices in double precision, with Jacobi, ILU(0) and IC(0), callable
    from C, C++ and Fortran, with a command that reads Matrix Market files.
    Select a variant by build string, for example "hetsolve=*=cuda129_gcc_openmpi_*".
  license: Apache-2.0
  license_file: LICENSE
