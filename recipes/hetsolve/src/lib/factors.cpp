// Jacobi, ILU(0) and IC(0), and what they do about a pivot that cannot be used.
#include "factors.hpp"

#include <numeric>
#include <utility>

#include "block.hpp"

namespace hetsolve {
namespace {

constexpr double negligible = 1e-14;

// The matrix's host copy.
struct OwnRows {
  explicit OwnRows(const Matrix& matrix)
      : count(matrix.rows),
        start(matrix.row_start, HETRUN_READ),
        columns(matrix.columns, HETRUN_READ),
        values(matrix.values, HETRUN_READ) {}
  int count;
  Acquired<const Offset> start;
  Acquired<const int> columns;
  Acquired<const double> values;
};

// A row with nothing to divide by goes without preconditioning.
void invert_diagonal(const OwnRows& rows, std::vector<double>& inverses) {
  for (int row = 0; row < rows.count; ++row) {
    double diagonal = 0;
    for (Offset entry = rows.start.get()[row]; entry < rows.start.get()[row + 1]; ++entry) {
      if (rows.columns.get()[entry] == row) diagonal += rows.values.get()[entry];
    }
    if (std::isnormal(diagonal)) inverses[row] = 1 / diagonal;
  }
}

// The block with its rows in this order: whole, or only up to the diagonal.
Block copy_block(const OwnRows& rows, const std::vector<int>& order, bool lower) {
  Block block;
  block.columns.reserve(rows.start.get()[rows.count] + rows.count);
  block.values.reserve(block.columns.capacity());
  std::vector<int> present;
  std::vector<int> seen_in(rows.count, -1);
  std::vector<double> dense(rows.count);
  for (int row = 0; row < rows.count; ++row) {
    present.clear();
    const Offset* const start = rows.start.get() + order[row];
    for (Offset entry = start[0]; entry < start[1]; ++entry) {
      const int column = rows.columns.get()[entry];
      if (column >= (lower ? row + 1 : rows.count)) continue;
      if (std::exchange(seen_in[column], row) != row) present.push_back(column);
      dense[column] += rows.values.get()[entry];
    }
    if (seen_in[row] != row) present.push_back(row);
    if (!std::is_sorted(present.begin(), present.end())) std::sort(present.begin(), present.end());
    for (const int column : present) {
      if (column == row) block.diagonal.push_back(static_cast<Offset>(block.columns.size()));
      block.columns.push_back(column);
      block.values.push_back(std::exchange(dense[column], 0));
    }
    block.start.push_back(static_cast<Offset>(block.columns.size()));
  }
  return block;
}

// The symmetric block that has this lower triangle.
Block mirror(const Block& lower) {
  Block block{std::vector<Offset>(lower.start.size()), lower.diagonal, {}, {}};
  for (int row = 0; row < lower.rows(); ++row) {
    block.start[row + 1] += lower.start[row + 1] - lower.start[row];
    for (Offset entry = lower.start[row]; entry < lower.diagonal[row]; ++entry) {
      ++block.start[lower.columns[entry] + 1];
    }
  }
  std::partial_sum(block.start.begin(), block.start.end(), block.start.begin());
  block.columns.resize(block.start.back());
  block.values.resize(block.start.back());
  std::vector<Offset> next = block.start;
  const auto append = [&](int row, int column, double value) {
    block.columns[next[row]] = column;
    block.values[next[row]++] = value;
  };
  for (int row = 0; row < lower.rows(); ++row) {
    for (Offset entry = lower.start[row]; entry < lower.diagonal[row]; ++entry) {
      append(row, lower.columns[entry], lower.values[entry]);
      append(lower.columns[entry], row, lower.values[entry]);
    }
    block.diagonal[row] = next[row];
    append(row, row, lower.values[lower.diagonal[row]]);
  }
  return block;
}

// Gaussian elimination within the pattern, in place. `accept` is given each pivot, which it may
// change, with the diagonal entry and the largest entry that the row had. False abandons the work.
template <class Accept>
bool eliminate(Block& block, const Accept& accept) {
  std::vector<double> dense(block.rows());  // what falls outside the pattern is never read
  for (int row = 0; row < block.rows(); ++row) {
    const Offset begin = block.start[row];
    const Offset end = block.start[row + 1];
    for (Offset entry = begin; entry < end; ++entry)
      dense[block.columns[entry]] = block.values[entry];
    for (Offset entry = begin; entry < block.diagonal[row]; ++entry) {
      const int above = block.columns[entry];
      const double factor = dense[above] /= block.values[block.diagonal[above]];
      for (Offset other = block.diagonal[above] + 1; other < block.start[above + 1]; ++other) {
        dense[block.columns[other]] -= factor * block.values[other];
      }
    }
    if (!accept(dense[row], block.values[block.diagonal[row]], block.largest(row))) return false;
    for (Offset entry = begin; entry < end; ++entry)
      block.values[entry] = dense[block.columns[entry]];
  }
  return true;
}

// If a pivot vanishes, start again with large entries moved onto the diagonal. One that vanishes
// even then is replaced.
Block incomplete_lu(const OwnRows& rows, std::vector<int>& order) {
  Block block = copy_block(rows, order, false);
  if (eliminate(block, [](double pivot, double, double largest) {
        return std::fabs(pivot) > negligible * largest;
      })) {
    return block;
  }
  order = match_rows(copy_block(rows, order, false));
  block = copy_block(rows, order, false);
  eliminate(block, [](double& pivot, double diagonal, double largest) {
    if (!std::isnormal(pivot) || std::fabs(pivot) <= negligible * std::fabs(diagonal)) {
      pivot = std::isnormal(largest) ? largest : 1;
    }
    return true;
  });
  return block;
}

// If a pivot vanishes or changes sign, start again with a heavier diagonal (Manteuffel's shift).
Block incomplete_cholesky(const OwnRows& rows, const std::vector<int>& order) {
  constexpr double first_shift = 1e-3;
  constexpr double last_shift = 1e3;
  Block block = mirror(copy_block(rows, order, true));
  for (int row = 0; row < block.rows(); ++row) {
    double& diagonal = block.values[block.diagonal[row]];
    if (diagonal == 0) diagonal = block.largest(row) > 0 ? block.largest(row) : 1;
  }
  const std::vector<double> unfactored = block.values;
  double shift = 0;
  const auto accept = [&shift](double& pivot, double diagonal, double) {
    pivot += shift * diagonal;
    if (pivot / diagonal > negligible) return true;
    pivot = diagonal;
    return shift > last_shift;
  };
  while (!eliminate(block, accept)) {
    block.values = unfactored;
    shift = std::max(4 * shift, first_shift);
  }
  return block;
}

void store(const Session& session, const Block& block, Factors& factors) {
  const int rows = block.rows();
  factors.start = session.zeros<Offset>(2 * block.diagonal.size() + 1);
  factors.columns = session.zeros<int>(block.columns.size() - rows);
  factors.values = session.zeros<double>(block.columns.size() - rows);
  factors.pivots = session.zeros<double>(rows);
  const Acquired<Offset> start(factors.start, HETRUN_READ_WRITE);
  const Acquired<int> stored_columns(factors.columns, HETRUN_WRITE);
  const Acquired<double> stored_values(factors.values, HETRUN_WRITE);
  const Acquired<double> inverses(factors.pivots, HETRUN_WRITE);
  Offset* end = start.get();
  Offset count = 0;
  const auto append = [&](Offset entry, double scale) {
    stored_columns.get()[count] = block.columns[entry];
    stored_values.get()[count++] = scale * block.values[entry];
  };
  // The entry nearest the diagonal comes last, since its unknown is the last to be found.
  for (int row = 0; row < rows; ++row) {
    for (Offset entry = block.start[row]; entry < block.diagonal[row]; ++entry) append(entry, 1);
    *++end = count;
  }
  for (int row = rows - 1; row >= 0; --row) {
    const double inverse = inverses.get()[row] = 1 / block.values[block.diagonal[row]];
    for (Offset entry = block.start[row + 1] - 1; entry > block.diagonal[row]; --entry) {
      append(entry, inverse);
    }
    *++end = count;
  }
}

// Sort one triangle's rows by level into `order`, and return where each level begins.
std::vector<int> sort_by_level(const Block& block, bool backward, int* order) {
  std::vector<int> levels(block.rows());
  std::vector<int> begins{0};
  for (int step = 0; step < block.rows(); ++step) {
    const int row = backward ? block.rows() - 1 - step : step;
    const Offset end = backward ? block.start[row + 1] : block.diagonal[row];
    for (Offset entry = backward ? block.diagonal[row] + 1 : block.start[row]; entry < end;
         ++entry) {
      levels[row] = std::max(levels[row], levels[block.columns[entry]] + 1);
    }
    if (levels[row] + 1U == begins.size()) begins.push_back(0);
    ++begins[levels[row] + 1];
  }
  std::partial_sum(begins.begin(), begins.end(), begins.begin());
  std::vector<int> next = begins;
  for (int row = 0; row < block.rows(); ++row) order[next[levels[row]]++] = row;
  return begins;
}

Launches plan_launches(const Block& block, std::vector<int>& plan) {
  const std::size_t rows = block.rows();
  plan.resize(3 * rows);
  std::vector<Launch> list;
  for (const bool backward : {false, true}) {
    const std::vector<int> begins =
        sort_by_level(block, backward, plan.data() + (backward ? 2 : 1) * rows);
    auto level = static_cast<Offset>(plan.size() - 3 * rows);
    plan.insert(plan.end(), begins.begin(), begins.end());
    for (std::size_t k = 0; k + 1 < begins.size(); ++k, ++level) {
      const int width = begins[k + 1] - begins[k];
      if (k == 0 || std::max(width, list.back().width) > wide_block) {
        list.push_back({backward, width, level, level});
      }
      list.back().width = std::max(width, list.back().width);
      ++list.back().end_level;
    }
  }
  return {list};
}

}  // namespace

Factors make_factors(const Session& session, const Matrix& matrix, int kind) {
  const OwnRows rows(matrix);
  Factors factors;
  factors.kind = kind;
  std::vector<double> inverses(rows.count, 1.0);
  if (kind == HETSOLVE_JACOBI) invert_diagonal(rows, inverses);
  factors.jacobi = session.copy(inverses);
  if (kind != HETSOLVE_ILU && kind != HETSOLVE_IC) return factors;

  std::vector<int> order(rows.count);
  std::iota(order.begin(), order.end(), 0);
  const Block block =
      kind == HETSOLVE_ILU ? incomplete_lu(rows, order) : incomplete_cholesky(rows, order);
  store(session, block, factors);
  if (session.info().gpu >= 0) factors.launches = plan_launches(block, order);
  factors.schedule = session.copy(order);
  return factors;
}

}  // namespace hetsolve
