// Reading and writing Matrix Market. Memory follows the entries found, never the sizes declared.
#include "market.hpp"

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>
#include <tuple>

#include "lines.hpp"
#include "session.hpp"

namespace hetsolve {
namespace {

constexpr int max_count = INT_MAX - 1;  // of rows
constexpr long long max_entries = 1LL << 52;
constexpr int max_surplus_rows = 100000;

struct Entry {
  int row;
  int column;
  double value;
  long long line;
  bool mirrored;  // implied by symmetry
};

class MarketFile {
 public:
  MarketFile(const std::string& path, Member member) : lines_(path, member) {
    read_banner();
    read_size();
  }

  int rows() const { return rows_; }
  int columns() const { return columns_; }
  std::string shape() const { return std::to_string(rows_) + " x " + std::to_string(columns_); }
  const Lines& lines() const { return lines_; }
  long long size_line() const { return size_line_; }

  // Call `take` with each entry, those implied by symmetry included.
  template <class Take>
  void read_entries(const Take& take) {
    long long found = 0;
    while (lines_.next(true)) {
      const std::size_t on_line = entries_on_line();
      for (std::size_t i = 0; i < on_line; ++i) {
        if (++found > declared_) lines_.fail("more entries than " + declared_text());
        const Entry entry = array_ ? next_in_array(lines_.words()[i]) : next_coordinate();
        if (array_ && entry.value == 0) continue;
        take(entry);
        if (mirror_ != 0 && entry.row != entry.column) {
          take({entry.column, entry.row, mirror_ * entry.value, entry.line, true});
        }
      }
    }
    if (found < declared_) {
      lines_.fail("the file ends after " + std::to_string(found) + " entries of " +
                  declared_text());
    }
  }

 private:
  std::string declared_text() const {
    return "the " + std::to_string(declared_) + " declared by the size";
  }

  void read_banner() {
    const char* const example = "'%%MatrixMarket matrix coordinate real general'";
    if (!lines_.next(false)) lines_.fail("the file is empty");
    const auto& words = lines_.words();
    if ((words[0] != "%%matrixmarket" && words[0] != "%matrixmarket") || words.size() != 5 ||
        words[1] != "matrix") {
      lines_.fail(std::string("expected a banner such as ") + example);
    }
    const std::string_view format = words[2];
    const std::string_view field = words[3];
    const std::string_view symmetry = words[4];
    array_ = format == "array";
    pattern_ = field == "pattern";
    if (!array_ && format != "coordinate") {
      lines_.fail("the format " + quoted(format) + " is neither coordinate nor array");
    }
    if (!pattern_ && field != "real" && field != "double" && field != "integer" &&
        field != "unsigned-integer") {
      lines_.fail("the field " + quoted(field) + " is not supported: use real, integer or pattern");
    }
    if (array_ && pattern_) lines_.fail("an array cannot be a pattern");
    if (symmetry == "symmetric" || symmetry == "hermitian") {
      mirror_ = 1;
    } else if (symmetry == "skew-symmetric") {
      mirror_ = -1;
    } else if (symmetry != "general") {
      lines_.fail("the symmetry " + quoted(symmetry) +
                  " is not general, symmetric or skew-symmetric");
    }
  }

  void read_size() {
    if (!lines_.next(true)) lines_.fail("the file ends before its size");
    size_line_ = lines_.number();
    const auto& words = lines_.words();
    if (words.size() != (array_ ? 2U : 3U)) {
      lines_.fail(array_ ? "expected the size: rows and columns"
                         : "expected the size: rows, columns and entries");
    }
    rows_ = static_cast<int>(lines_.integer(words[0], "the row count", 1, max_count));
    columns_ = static_cast<int>(lines_.integer(words[1], "the column count", 1, max_count));
    if (mirror_ != 0 && rows_ != columns_) lines_.fail("a symmetric matrix cannot be " + shape());
    if (!array_) {
      declared_ = lines_.integer(words[2], "the entry count", 0, max_entries);
    } else if (mirror_ == 0) {
      declared_ = 1LL * rows_ * columns_;
    } else {
      declared_ = 1LL * rows_ * (rows_ + mirror_) / 2;  // a skew-symmetric diagonal is left out
    }
    if (declared_ > max_entries)
      lines_.fail("more than " + std::to_string(max_entries) + " entries");
    row_ = top_of_column();
  }

  std::size_t entries_on_line() const {
    const std::size_t count = lines_.words().size();
    // Only in a vector can several values share a line without their order being in doubt.
    if (array_ && (rows_ == 1 || columns_ == 1)) return count;
    if (count == (array_ ? 1U : pattern_ ? 2U : 3U)) return 1;
    const char* const expected = array_     ? "one value"
                                 : pattern_ ? "a row and a column"
                                            : "a row, a column and a value, separated by spaces";
    lines_.fail(std::string("expected ") + expected + ", but found " + std::to_string(count) +
                (count == 1 ? " word" : " words"));
  }

  Entry next_coordinate() const {
    const auto& words = lines_.words();
    const int row = static_cast<int>(lines_.integer(words[0], "the row", 1, rows_));
    const int column = static_cast<int>(lines_.integer(words[1], "the column", 1, columns_));
    const double value = pattern_ ? 1 : lines_.real(words[2]);
    if (mirror_ < 0 && row == column && value != 0) {
      lines_.fail("a skew-symmetric matrix has zeros on its diagonal");
    }
    return {row - 1, column - 1, value, lines_.number(), false};
  }

  // An array goes down each column in turn. With symmetry, it holds only the lower triangle.
  int top_of_column() const { return mirror_ == 0 ? 0 : mirror_ > 0 ? column_ : column_ + 1; }

  Entry next_in_array(std::string_view word) {
    const Entry entry{row_, column_, lines_.real(word), lines_.number(), false};
    if (++row_ == rows_) {
      ++column_;
      row_ = top_of_column();
    }
    return entry;
  }

  Lines lines_;
  bool array_ = false;
  bool pattern_ = false;
  int mirror_ = 0;  // A(j, i) / A(i, j), or 0 for a general matrix
  int rows_ = 0;
  int columns_ = 0;
  long long declared_ = 0;
  long long size_line_ = 0;
  int row_ = 0;  // of an array's next value
  int column_ = 0;
};

// Sort the entries into CSR form, adding up duplicates.
void compress(std::vector<Entry>& entries, int first_row, const Lines& lines, Rows& matrix) {
  std::sort(entries.begin(), entries.end(), [](const Entry& one, const Entry& other) {
    return std::tie(one.row, one.column, one.line) < std::tie(other.row, other.column, other.line);
  });
  const Entry* previous = nullptr;
  for (const Entry& entry : entries) {
    if (previous == nullptr || previous->row != entry.row || previous->column != entry.column) {
      ++matrix.row_start[entry.row - first_row + 1];
      matrix.columns.push_back(entry.column);
      matrix.values.push_back(entry.value);
    } else if (previous->mirrored == entry.mirrored) {
      matrix.values.back() += entry.value;
    } else {
      lines.fail_at(entry.line, "this entry mirrors the one on line " +
                                    std::to_string(previous->line) +
                                    ": list one triangle, or make the banner say 'general'");
    }
    previous = &entry;
  }
  for (std::size_t i = 1; i < matrix.row_start.size(); ++i) {
    matrix.row_start[i] += matrix.row_start[i - 1];
  }
}

}  // namespace

Rows read_matrix(const std::string& path, Share share) {
  MarketFile file(path, Member::matrix);
  const int order = file.rows();
  if (file.columns() != order) file.lines().fail("the matrix is " + file.shape() + ", not square");
  const int begin = share.begin(order);
  const int end = share.end(order);
  std::vector<Entry> entries;
  long long total = 0;
  file.read_entries([&](const Entry& entry) {
    ++total;
    if (entry.row >= begin && entry.row < end) entries.push_back(entry);
  });
  if (order - total > max_surplus_rows) {
    file.lines().fail_at(file.size_line(), "the matrix is singular: it is " + file.shape() +
                                               " but has only " + std::to_string(total) +
                                               " entries");
  }
  Rows matrix{order, std::vector<std::int64_t>(end - begin + 1), {}, {}};
  compress(entries, begin, file.lines(), matrix);
  return matrix;
}

std::vector<double> read_vector(const std::string& path, int order, Share share) {
  MarketFile file(path, Member::right_hand_side);
  if (std::min(file.rows(), file.columns()) != 1 ||
      std::max(file.rows(), file.columns()) != order) {
    file.lines().fail("the right-hand side is " + file.shape() + ", but the matrix needs " +
                      std::to_string(order) + " x 1");
  }
  const int begin = share.begin(order);
  const int end = share.end(order);
  std::vector<double> vector(end - begin);
  file.read_entries([&](const Entry& entry) {
    const int index = std::max(entry.row, entry.column);  // a row vector will do
    if (index >= begin && index < end) vector[index - begin] += entry.value;
  });
  return vector;
}

void write_vector(const std::string& path, const std::vector<double>& vector) {
  File file(std::fopen(path.c_str(), "w"));
  if (file) {
    std::fprintf(file.get(), "%%%%MatrixMarket matrix array real general\n%zu 1\n", vector.size());
    for (const double value : vector) std::fprintf(file.get(), "%.16e\n", value);
  }
  if (!file || std::ferror(file.get()) != 0 || std::fclose(file.release()) != 0) {
    throw Error(HETSOLVE_ERROR_ARGUMENT, "cannot write " + path + ": " + std::strerror(errno));
  }
}

}  // namespace hetsolve
