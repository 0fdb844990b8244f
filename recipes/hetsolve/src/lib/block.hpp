// The square block of a rank's own rows and columns, on the host.
#pragma once

#include <vector>

#include "frame.hpp"

namespace hetsolve {

// Each row is sorted, has no column twice, and has its diagonal, even if that is zero.
struct Block {
  std::vector<Offset> start{0};
  std::vector<Offset> diagonal;
  std::vector<int> columns;
  std::vector<double> values;

  int rows() const { return static_cast<int>(diagonal.size()); }
  double largest(int row) const {
    double size = 0;
    for (Offset entry = start[row]; entry < start[row + 1]; ++entry) {
      if (std::fabs(values[entry]) > size) size = std::fabs(values[entry]);
    }
    return size;
  }
};

// The order of the rows that gives the largest product along the diagonal. In matching.cpp.
std::vector<int> match_rows(const Block& block);

}  // namespace hetsolve
