#!/bin/bash
# Test the installed package. Usage: run.sh nompi|openmpi|mpich
set -euxo pipefail
here=$(dirname "$0")
solution="1.000000 2.000000 3.000000"

# Keep MPI on this machine, and let it run in a small container.
export OMPI_MCA_btl=self,sm OMPI_MCA_pml=ob1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_plm_ssh_agent=false
export UCX_TLS=self,sm FI_PROVIDER=shm HYDRA_IFACE=lo

ranks=1 launch=()
if [[ "$1" != nompi ]]; then
  ranks=2 launch=(mpiexec -n 2)
fi
timeout 300 "${launch[@]}" hetsolve "${here}/A.mtx" --rhs "${here}/b.mtx" --tol 1e-12 --out x.mtx |
  grep "^ranks: *${ranks}$"
test "$(tail -n 3 x.mtx | LC_ALL=C xargs printf '%.6f %.6f %.6f')" = "${solution}"
gzip -c "${here}/A.mtx" >A.mtx.gz
timeout 300 "${launch[@]}" hetsolve A.mtx.gz --method gmres --preconditioner ilu |
  grep "^status: *converged$"

read -ra flags <<<"$(pkg-config --cflags --libs hetsolve)"
mkdir -p with-pkg-config
"${CC}" "${here}/consumer.c" "${flags[@]}" -o with-pkg-config/c
"${CXX}" "${here}/consumer.cpp" "${flags[@]}" -o with-pkg-config/cxx
"${FC}" "${here}/consumer.f90" "${flags[@]}" -o with-pkg-config/fortran
"${FC}" "${here}/consumer77.f" "${flags[@]}" -o with-pkg-config/fortran77

cmake -S "${here}" -B with-cmake -G Ninja
cmake --build with-cmake

for program in with-pkg-config/* with-cmake/{c,cxx,fortran}; do
  output=$("${program}")
  test "${output}" = "${solution}"
done
