#!/bin/bash
# Test the installed package. Usage: run.sh nompi|openmpi|mpich None|CUDA_VERSION gcc|intel [emulated]
set -euxo pipefail
mpi=$1 cuda=$2 toolchain=$3
here=$(dirname "$0")

# Keep MPI on this machine, and let it run in a small container.
export OMPI_MCA_btl=self,sm OMPI_MCA_pml=ob1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_plm_ssh_agent=false
export UCX_TLS=self,sm FI_PROVIDER=shm HYDRA_IFACE=lo

hetrun-info --self-test | tee info.txt
declare -A reported=([gcc]=GNU [intel]=IntelLLVM [nompi]=none [openmpi]="Open MPI" [mpich]=MPICH)
grep "^compiler: *${reported[$toolchain]}" info.txt
grep "^mpi: *${reported[$mpi]}" info.txt
grep -i "^cuda: *${cuda}$" info.txt
if [[ "${mpi}" != nompi ]]; then
  timeout 300 mpiexec -n 2 hetrun-info --self-test | grep "self-test passed .* on 2 ranks"
fi

if [[ "${4:-}" == emulated ]]; then # where CMake would take minutes
  "${CC}" "${here}/consumer.c" -I"${PREFIX}/include" -L"${PREFIX}/lib" -lhetrun -o plain
  test "$(./plain)" = "2 4 6"
  exit
fi

# shellcheck disable=SC2046  # pkg-config prints several arguments
"${CC}" "${here}/consumer.c" $(pkg-config --cflags --libs hetrun) -o with-pkg-config
test "$(./with-pkg-config)" = "2 4 6"

cmake -S "${here}" -B with-cmake -G Ninja
cmake --build with-cmake
test "$(with-cmake/consumer)" = "2 4 6"
