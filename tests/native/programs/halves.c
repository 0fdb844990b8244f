/* Two halves of the ranks solve different systems at once, while the program's own messages wait
 * on the same communicators. */
#include <hetrun.h>
#include <hetsolve.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

#define CHECK(condition) check(condition, __LINE__)

enum { rows = 50 };

static void check(int holds, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s\n", line, hetsolve_last_error());
  MPI_Abort(MPI_COMM_WORLD, 1);
}

/* tridiag(-1, 3 + half, -1), whose solution is 1 + half in every row. */
static void solve(hetsolve_solver* solver, int half, int rank, int ranks) {
  int64_t start[rows + 1] = {0};
  int columns[3 * rows];
  double values[3 * rows];
  double b[rows] = {0};
  double x[rows] = {0};
  int count = 0;
  for (int row = 0; row < rows; ++row) {
    const int diagonal = rank * rows + row;
    for (int column = diagonal - 1; column <= diagonal + 1; ++column) {
      if (column < 0 || column >= ranks * rows) continue;
      columns[count] = column;
      values[count] = column == diagonal ? 3 + half : -1;
      b[row] += values[count++] * (1 + half);
    }
    start[row + 1] = count;
  }
  CHECK(!hetsolve_set_matrix64(solver, rows, start, columns, values, 0));
  CHECK(!hetsolve_set_preconditioner(solver, half ? HETSOLVE_IC : HETSOLVE_ILU));
  CHECK(!hetsolve_solve(solver, half ? HETSOLVE_CG : HETSOLVE_GMRES, 1e-12, 0, b, x, NULL));
  for (int row = 0; row < rows; ++row) CHECK(fabs(x[row] - (1 + half)) < 1e-9);
}

int main(void) {
  hetsolve_solver* solver = NULL;
  const int too_early = hetsolve_create_comm(1, 0, 0, &solver);
  MPI_Init(NULL, NULL);
  CHECK(too_early == HETSOLVE_ERROR_RUNTIME && strstr(hetsolve_last_error(), "MPI_Init") != NULL);
  CHECK(hetsolve_create_comm(1, 0, MPI_Comm_c2f(MPI_COMM_NULL), &solver) ==
        HETSOLVE_ERROR_ARGUMENT);

  int world_rank = 0;
  int rank = 0;
  int ranks = 0;
  MPI_Comm own = MPI_COMM_NULL;
  MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
  const int half = world_rank % 2;
  MPI_Comm_split(MPI_COMM_WORLD, half, -world_rank, &own);
  MPI_Comm_rank(own, &rank);
  MPI_Comm_size(own, &ranks);
  int letter = 0;
  MPI_Request waiting = MPI_REQUEST_NULL;
  MPI_Irecv(&letter, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, own, &waiting);

  hetsolve_info info = {0};
  CHECK(!hetsolve_create_comm(1, 0, MPI_Comm_c2f(own), &solver) &&
        !hetsolve_get_info(solver, &info));
  CHECK(info.rank == rank && info.ranks == ranks);
  /* One half alone fails, on all its ranks, and solves twice. */
  if (half) CHECK(hetsolve_set_restart(solver, -rank) == HETSOLVE_ERROR_ARGUMENT);
  for (int round = 0; round <= half; ++round) solve(solver, half, rank, ranks);
  hetsolve_destroy(solver);

  hetrun_runtime* runtime = NULL;
  hetrun_handle* handle = NULL;
  double sum = world_rank;
  CHECK(!hetrun_create_comm(1, 0, MPI_Comm_c2f(own), &runtime));
  CHECK(!hetrun_register(runtime, &sum, sizeof sum, &handle));
  CHECK(!hetrun_allreduce(handle, HETRUN_SUM) && !hetrun_destroy(runtime));
  CHECK(sum == (half ? 1 + 3 : 0 + 2));

  MPI_Send(&world_rank, 1, MPI_INT, rank, 0, own);
  MPI_Wait(&waiting, MPI_STATUS_IGNORE);
  CHECK(letter == world_rank);
  MPI_Finalize();
  puts("passed");
  return 0;
}
