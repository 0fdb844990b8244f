// One rank's rows of the matrix, and the plan for exchanging the vector entries that they need.
#pragma once

#include <vector>

#include "frame.hpp"
#include "session.hpp"

namespace hetsolve {

// The caller's arrays, as hetsolve_set_matrix describes them.
struct Csr {
  int rows;
  const int* row_start32;  // one of these two
  const Offset* row_start64;
  const int* columns;
  const double* values;
  int base;

  Offset start(int row) const {
    return row_start64 != nullptr ? row_start64[row] : row_start32[row];
  }
  Offset entries() const { return start(rows) - base; }
};

// The entries that go to, or come from, one other rank in each matrix product.
struct Route {
  int peer;
  int count;
  int offset;    // incoming: where they go in a vector
  Handle picks;  // outgoing: their local rows
  Handle parcel;
};

struct Matrix {
  int order = 0;  // of the whole matrix
  int rows = 0;
  int ghosts = 0;
  Handle row_start;
  Handle columns;  // local rows first, then ghosts
  Handle values;
  std::vector<Route> outgoing;
  std::vector<Route> incoming;
};

// Check and copy the rows. Every rank calls it.
Matrix make_matrix(const Session& session, const Csr& csr);

}  // namespace hetsolve
