// The preconditioners. Each rank makes its own from its own block, on the host.
#pragma once

#include "launches.hpp"
#include "matrix.hpp"

namespace hetsolve {

struct Factors {
  int kind = -1;  // a hetsolve_preconditioner
  Handle jacobi;

  // ILU and IC alone have the rest. They give P A = L D U, where L and U have ones on the diagonal.
  // One CSR matrix holds the rows of L, then those of U from the last up: the order of use.
  Handle start;
  Handle columns;
  Handle values;
  Handle pivots;  // 1 / D
  // The row of A for each row of P A. For a GPU there follow L's rows in order of level, then U's,
  // then where each level begins among them.
  Handle schedule;
  Launches launches;
};

Factors make_factors(const Session& session, const Matrix& matrix, int kind);

}  // namespace hetsolve
