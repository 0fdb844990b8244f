// How the GPU goes through triangular factors: level by level, where a level is the rows that need
// only earlier levels.
#pragma once

#include <vector>

#include "frame.hpp"

namespace hetsolve {

constexpr int wide_block = 1024;

// One level of any width, or a run of levels that each fit in a wide block.
struct Launch {
  bool backward;
  int width;  // of the widest level
  Offset first_level;
  Offset end_level;
};

struct Launches {
  std::vector<Launch> list;
};

}  // namespace hetsolve
