// Moving large entries onto the diagonal: an assignment of rows to columns, by shortest augmenting
// paths. An entry costs the logarithm of how far it falls short of its row's largest.
#include <functional>
#include <queue>
#include <utility>

#include "block.hpp"

namespace hetsolve {
namespace {

class Matching {
 public:
  explicit Matching(const Block& block)
      : block_(block), rows_(block.rows()), columns_(block.rows()), costs_(block.values.size()) {
    for (int row = 0; row < block.rows(); ++row) {
      const double largest = block.largest(row);
      for (Offset entry = block.start[row]; entry < block.start[row + 1]; ++entry) {
        const double cost = std::log(largest) - std::log(std::fabs(block.values[entry]));
        costs_[entry] = std::isfinite(cost) ? cost : HUGE_VAL;
      }
      if (costs_[block.diagonal[row]] == 0) rows_[row].column = columns_[row].row = row;
    }
  }

  std::vector<int> order() {
    std::vector<int> left_over;  // in a singular block
    for (int row = block_.rows() - 1; row >= 0; --row) {
      if (rows_[row].column < 0 && !place(row)) left_over.push_back(row);
    }
    std::vector<int> order;
    order.reserve(columns_.size());
    for (const Column& column : columns_) {
      order.push_back(column.row >= 0 ? column.row : left_over.back());
      if (column.row < 0) left_over.pop_back();
    }
    return order;
  }

 private:
  struct Row {
    int column = -1;
    double price = 0;
  };
  struct Column {
    int row = -1;
    int reached_from = -1;
    bool settled = false;
    double price = 0;
    double distance = HUGE_VAL;
  };
  using Candidate = std::pair<double, int>;

  // Follow the entries of a row that lies at this distance.
  void reach(int row, double distance) {
    for (Offset entry = block_.start[row]; entry < block_.start[row + 1]; ++entry) {
      const int index = block_.columns[entry];
      Column& column = columns_[index];
      const double further = distance + costs_[entry] - rows_[row].price - column.price;
      if (column.settled || further >= column.distance || further >= shortest_) continue;
      if (column.distance == HUGE_VAL) reached_.push_back(index);
      column.distance = further;
      column.reached_from = row;
      if (column.row >= 0) {
        queue_.emplace(further, index);
      } else {
        shortest_ = further;
        free_column_ = index;
      }
    }
  }

  // Dijkstra's search from a row to a free column. After a failure the columns stay settled,
  // since no later path can lead through them.
  bool place(int row) {
    shortest_ = HUGE_VAL;
    queue_ = {};
    reached_.clear();
    reach(row, 0);
    while (!queue_.empty() && queue_.top().first < shortest_) {
      Column& column = columns_[queue_.top().second];
      queue_.pop();
      if (!std::exchange(column.settled, true)) reach(column.row, column.distance);
    }
    if (shortest_ == HUGE_VAL) return false;

    rows_[row].price += shortest_;
    for (const int index : reached_) {
      Column& column = columns_[index];
      if (std::exchange(column.settled, false)) {
        column.price -= shortest_ - column.distance;
        rows_[column.row].price += shortest_ - column.distance;
      }
      column.distance = HUGE_VAL;
    }
    for (int index = free_column_; index >= 0;) {
      const int taker = columns_[index].row = columns_[index].reached_from;
      index = std::exchange(rows_[taker].column, index);
    }
    return true;
  }

  const Block& block_;
  std::vector<Row> rows_;
  std::vector<Column> columns_;
  std::vector<double> costs_;
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> queue_;
  std::vector<int> reached_;
  double shortest_ = HUGE_VAL;
  int free_column_ = -1;
};

}  // namespace

std::vector<int> match_rows(const Block& block) { return Matching(block).order(); }

}  // namespace hetsolve
