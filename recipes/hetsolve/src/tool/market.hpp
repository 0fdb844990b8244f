// Matrix Market files. Each rank reads the whole file and keeps its own rows.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hetsolve {

// Which rows are whose: equal shares, in order of rank.
struct Share {
  int rank;
  int ranks;

  int begin(int order) const { return static_cast<int>(1LL * order * rank / ranks); }
  int end(int order) const { return Share{rank + 1, ranks}.begin(order); }
};

// A rank's rows in CSR form, with indices from 0.
struct Rows {
  int order = 0;
  std::vector<std::int64_t> row_start;
  std::vector<int> columns;
  std::vector<double> values;
};

Rows read_matrix(const std::string& path, Share share);
std::vector<double> read_vector(const std::string& path, int order, Share share);
void write_vector(const std::string& path, const std::vector<double>& vector);

}  // namespace hetsolve
