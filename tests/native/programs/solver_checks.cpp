// Checks of hetsolve's C API, on any number of ranks, on a GPU if there is one.
#include <hetsolve.h>

#include <cfenv>
#include <cmath>
#include <vector>

#include "check.hpp"

namespace {

using Vector = std::vector<double>;

hetsolve_solver* solver = nullptr;
hetsolve_info info{};

struct Rows {
  std::vector<int> start{0};
  std::vector<int> columns;
  Vector values;
  int first = 0;

  int count() const { return static_cast<int>(start.size()) - 1; }
  hetsolve_status set() const {
    return hetsolve_set_matrix(solver, count(), start.data(), columns.data(), values.data(), 0);
  }
};

// This rank's rows of tridiag(-1, 4, -1), with the diagonal in two pieces and out of order.
Rows tridiagonal(int order) {
  Rows rows;
  rows.first = order * info.rank / info.ranks;
  for (int row = rows.first; row < order * (info.rank + 1) / info.ranks; ++row) {
    for (const int column : {row, row + 1, row - 1, row}) {
      if (column < 0 || column >= order) continue;
      rows.columns.push_back(column);
      rows.values.push_back(column == row ? 2 : -1);
    }
    rows.start.push_back(static_cast<int>(rows.columns.size()));
  }
  return rows;
}

// The b for which x[i] = scale * (i + 1).
Vector right_hand_side(const Rows& rows, double scale) {
  Vector b(rows.count());
  for (int row = 0; row < rows.count(); ++row) {
    for (int entry = rows.start[row]; entry < rows.start[row + 1]; ++entry) {
      b[row] += rows.values[entry] * (rows.columns[entry] + 1) * scale;
    }
  }
  return b;
}

void solves(hetsolve_method method, int order, double scale) {
  const Rows rows = tridiagonal(order);
  const Vector b = right_hand_side(rows, scale);
  Vector x(b.size());
  hetsolve_report report{};
  CHECK(!rows.set() && !hetsolve_solve(solver, method, 1e-14, 0, b.data(), x.data(), &report));
  CHECK(report.iterations > 0 && report.residual <= 1e-14);
  for (int row = 0; row < rows.count(); ++row) {
    CHECK(std::fabs(x[row] / scale - (rows.first + row + 1)) < 1e-11 * order);
  }
  // The solution, as a first guess, needs no iteration.
  CHECK(!hetsolve_solve(solver, method, 1e-14, 0, b.data(), x.data(), &report));
  CHECK(report.iterations == 0);
}

void statuses(hetsolve_method method) {
  const Rows rows = tridiagonal(300);
  Vector b = right_hand_side(rows, 0.1);
  Vector x(b.size());
  hetsolve_report report{};
  const auto solve = [&](double tolerance, int limit) {
    return hetsolve_solve(solver, method, tolerance, limit, b.data(), x.data(), &report);
  };
  CHECK(!rows.set() && !hetsolve_get_info(solver, &info));
  CHECK(info.ghosts == (info.rank > 0) + (info.rank < info.ranks - 1));

  CHECK(solve(1e-12, 3) == HETSOLVE_NOT_CONVERGED && report.iterations == 3);
  CHECK(hetsolve_last_reason(solver) == HETSOLVE_REASON_LIMIT);
  CHECK(report.residual > 1e-12 && report.residual < 0.1);
  if (info.rank == 0) x[0] = NAN;
  std::feclearexcept(FE_ALL_EXCEPT);
  CHECK(solve(1e-8, 0) == HETSOLVE_NAN && std::fetestexcept(FE_ALL_EXCEPT) == 0);
  CHECK(std::isnan(report.residual));
  x.assign(x.size(), 0);
  CHECK(solve(1e-8, 0) == HETSOLVE_OK);  // the NaN has not lingered
  b.assign(b.size(), 0);
  CHECK(solve(1e-8, 0) == HETSOLVE_OK && report.residual == 0 && x == b);
  for (const double poison : {NAN, INFINITY}) {
    if (info.rank == info.ranks - 1) b[0] = poison;
    CHECK(solve(1e-8, 0) == HETSOLVE_NAN);
  }
}

// A mistake on the last rank alone is an error on all.
void mistakes() {
  const bool last = info.rank == info.ranks - 1;
  const auto refused = [&](hetsolve_status status, const char* words) {
    return status == HETSOLVE_ERROR_ARGUMENT && (!last || mentions(hetsolve_last_error(), words));
  };
  Vector b(30, 1);
  Vector x(30);
  const auto solve = [&](double tolerance, double* into) {
    return hetsolve_solve(solver, HETSOLVE_CG, tolerance, 0, b.data(), into, nullptr);
  };
  Rows rows = tridiagonal(30);
  if (last) rows.columns.back() = 30;
  CHECK(refused(rows.set(), "column 30 is outside"));
  CHECK(refused(solve(1e-8, x.data()), "no matrix"));
  rows = tridiagonal(30);
  if (last) rows.start[1] = -1;
  CHECK(refused(rows.set(), "must not decrease"));
  CHECK(!tridiagonal(30).set());
  CHECK(refused(solve(last ? NAN : 1e-8, x.data()), "tolerance"));
  CHECK(refused(solve(1e-8, last ? nullptr : x.data()), "NULL"));
  CHECK(refused(solve(1e-8, last ? b.data() : x.data()), "different arrays"));
  if (info.ranks > 1) CHECK(refused(solve(last ? 1e-4 : 1e-8, x.data()), "ranks differ"));
  CHECK(hetsolve_last_reason(solver) == HETSOLVE_REASON_NONE);
  CHECK(refused(hetsolve_set_restart(solver, last ? -1 : 5), "restart"));
  CHECK(!hetsolve_set_preconditioner(solver, last ? HETSOLVE_IC : HETSOLVE_ILU));
  if (info.ranks > 1) CHECK(refused(solve(1e-8, x.data()), "ranks differ"));
  CHECK(!hetsolve_set_preconditioner(solver, HETSOLVE_IC));
  CHECK(solve(1e-8, x.data()) == HETSOLVE_OK);
}

}  // namespace

int main() {
  CHECK(!hetsolve_create(2, HETSOLVE_DISTRIBUTED, &solver) && !hetsolve_get_info(solver, &info));
  for (const hetsolve_method method : {HETSOLVE_BICGSTAB, HETSOLVE_CG, HETSOLVE_GMRES}) {
    for (const int order : {1, 2, 257, 40000}) solves(method, order, 1);
    for (const double scale : {1e-250, 1e250}) solves(method, 100, scale);
    statuses(method);
    for (const hetsolve_preconditioner kind : {HETSOLVE_ILU, HETSOLVE_IC, HETSOLVE_JACOBI}) {
      CHECK(!hetsolve_set_preconditioner(solver, kind));
      for (const int order : {2, 257}) solves(method, order, 1);
    }
  }
  mistakes();
  hetsolve_destroy(solver);
  std::printf("passed\n");
  return 0;
}
