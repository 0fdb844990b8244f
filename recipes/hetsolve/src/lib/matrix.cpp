// Checking and copying a matrix, and finding out which rank needs which entries.
#include "matrix.hpp"

#include <algorithm>
#include <climits>

namespace hetsolve {
namespace {

void check_rows(const Csr& csr) {
  require(csr.base == 0 || csr.base == 1, "the index base must be 0 or 1");
  require(csr.rows >= 0 && csr.rows < INT_MAX, "the number of rows is out of range");
  require(csr.row_start32 != nullptr || csr.row_start64 != nullptr, "row_start is NULL");
  require(csr.start(0) == csr.base, "row_start must begin with the index base");
  for (int row = 0; row < csr.rows; ++row) {
    require(csr.start(row) <= csr.start(row + 1), "row_start must not decrease");
  }
  require(csr.entries() == 0 || (csr.columns != nullptr && csr.values != nullptr),
          "columns or values is NULL");
}

// The first row of each rank, and then the order of the matrix.
std::vector<int> find_first_rows(const Session& session, int rows) {
  std::vector<double> counts(session.info().ranks);
  counts[session.info().rank] = rows;
  session.reduce(counts, HETRUN_SUM);
  std::vector<int> first_rows{0};
  for (const double count : counts) {
    require(first_rows.back() + count < INT_MAX, "the matrix has 2^31 - 1 rows or more");
    first_rows.push_back(first_rows.back() + static_cast<int>(count));
  }
  return first_rows;
}

// The columns in use that are other ranks' rows, in order.
std::vector<int> find_ghosts(const Csr& csr, int first_row, int order) {
  std::vector<int> ghosts;
  for (Offset entry = 0; entry < csr.entries(); ++entry) {
    if (csr.columns[entry] < csr.base || csr.columns[entry] - csr.base >= order) {
      throw Error(HETSOLVE_ERROR_ARGUMENT, "column " + std::to_string(csr.columns[entry]) +
                                               " is outside the matrix, whose order is " +
                                               std::to_string(order));
    }
    const int column = csr.columns[entry] - csr.base;
    if (column < first_row || column >= first_row + csr.rows) ghosts.push_back(column);
  }
  std::sort(ghosts.begin(), ghosts.end());
  ghosts.erase(std::unique(ghosts.begin(), ghosts.end()), ghosts.end());
  return ghosts;
}

int position(const std::vector<int>& sorted, int value) {
  return static_cast<int>(std::lower_bound(sorted.begin(), sorted.end(), value) - sorted.begin());
}

void copy_rows(const Session& session, const Csr& csr, int first_row,
               const std::vector<int>& ghosts, Matrix& matrix) {
  const Offset entries = csr.entries();
  matrix.row_start = session.zeros<Offset>(csr.rows + 1);
  matrix.columns = session.zeros<int>(entries);
  matrix.values = session.zeros<double>(entries);
  const Acquired<Offset> starts(matrix.row_start, HETRUN_READ_WRITE);
  const Acquired<int> local_columns(matrix.columns, HETRUN_WRITE);
  const Acquired<double> copies(matrix.values, HETRUN_WRITE);

  std::copy_n(csr.values, entries, copies.get());
  for (int row = 0; row < csr.rows; ++row) {
    starts.get()[row + 1] = csr.start(row + 1) - csr.base;
    for (Offset entry = starts.get()[row]; entry < starts.get()[row + 1]; ++entry) {
      const int column = csr.columns[entry] - csr.base;
      const int local = column - first_row;
      const bool own = local >= 0 && local < csr.rows;
      local_columns.get()[entry] = own ? local : csr.rows + position(ghosts, column);
    }
  }
}

// Tell each rank how many of its entries this one needs, and learn the same from it.
std::vector<int> trade_counts(const Session& session, std::vector<int> needed) {
  std::vector<int> owed(needed.size());
  std::vector<Handle> handles;
  for (int peer = 0; peer < session.info().ranks; ++peer) {
    if (peer == session.info().rank) continue;
    check(hetrun_send(handles.emplace_back(session.lend(&needed[peer], 1)).get(), peer, 0));
    check(hetrun_receive(handles.emplace_back(session.lend(&owed[peer], 1)).get(), peer, 0));
  }
  session.wait();
  handles.clear();
  return owed;
}

void plan_routes(const Session& session, const std::vector<int>& first_rows,
                 std::vector<int> ghosts, Matrix& matrix) {
  std::vector<int> needed(session.info().ranks);
  for (int peer = 0; peer < session.info().ranks; ++peer) {
    needed[peer] = position(ghosts, first_rows[peer + 1]) - position(ghosts, first_rows[peer]);
  }
  const std::vector<int> owed = trade_counts(session, needed);

  std::vector<Handle> requests;
  int begin = 0;
  for (int peer = 0; peer < session.info().ranks; ++peer) {
    if (const int count = needed[peer]; count > 0) {
      for (int i = begin; i < begin + count; ++i) ghosts[i] -= first_rows[peer];
      check(hetrun_send(requests.emplace_back(session.lend(&ghosts[begin], count)).get(), peer, 0));
      matrix.incoming.push_back(
          {peer, count, matrix.rows + begin, nullptr, session.zeros<double>(count)});
      begin += count;
    }
    if (const int count = owed[peer]; count > 0) {
      matrix.outgoing.push_back(
          {peer, count, 0, session.zeros<int>(count), session.zeros<double>(count)});
      check(hetrun_receive(matrix.outgoing.back().picks.get(), peer, 0));
    }
  }
  session.wait();
}

}  // namespace

Matrix make_matrix(const Session& session, const Csr& csr) {
  session.together([&] { check_rows(csr); });
  const std::vector<int> first_rows = find_first_rows(session, csr.rows);
  const int first_row = first_rows[session.info().rank];

  Matrix matrix;
  matrix.order = first_rows.back();
  matrix.rows = csr.rows;
  std::vector<int> ghosts;
  session.together([&] {
    ghosts = find_ghosts(csr, first_row, matrix.order);
    copy_rows(session, csr, first_row, ghosts, matrix);
  });
  matrix.ghosts = static_cast<int>(ghosts.size());
  session.together([&] { plan_routes(session, first_rows, std::move(ghosts), matrix); });
  return matrix;
}

}  // namespace hetsolve
