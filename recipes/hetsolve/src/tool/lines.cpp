// Splitting lines and reading numbers.
#include "lines.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "session.hpp"

namespace hetsolve {
namespace {

constexpr std::size_t max_line = std::size_t{1} << 20;

bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\f' || c == '\v'; }

// Fortran's exponents, 1.5d+03 and 1.5+103, as C spells them.
std::string with_c_exponent(std::string_view word) {
  std::string text(word);
  std::replace_if(text.begin(), text.end(), [](char c) { return c == 'd' || c == 'q'; }, 'e');
  const std::size_t sign = text.find_last_of("+-");
  if (sign != std::string::npos && sign + 4 == text.size() && text.find('.') < sign &&
      text[sign - 1] != 'e') {
    text.insert(sign, 1, 'e');
  }
  return text;
}

}  // namespace

std::string quoted(std::string_view word) {
  constexpr std::size_t longest = 40;
  std::string text(word.substr(0, longest));
  std::replace_if(text.begin(), text.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
  return "'" + text + (word.size() > longest ? "...'" : "'");
}

void Lines::fail_at(long long number, const std::string& message) const {
  throw Error(HETSOLVE_ERROR_ARGUMENT,
              input_.path() + ": line " + std::to_string(std::max(number, 1LL)) + ": " + message);
}

// A line ends at LF, CRLF or CR.
bool Lines::read_line() {
  line_.clear();
  int c = input_.get();
  const bool found = c != EOF;
  if (found) ++number_;
  for (; c != EOF && c != '\n' && c != '\r'; c = input_.get()) {
    if (c == 0) fail("not plain text: unpack the file unless it is gzip, or save it as UTF-8");
    if (line_.size() == max_line) fail("the line is longer than 1 MiB");
    line_.push_back(static_cast<char>(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c));
  }
  if (c == '\r' && input_.peek() == '\n') input_.get();
  if (number_ == 1 && line_.rfind("\xEF\xBB\xBF", 0) == 0) line_.erase(0, 3);  // byte order mark
  for (std::size_t at = 0; (at = line_.find("\xC2\xA0", at)) != std::string::npos;) {
    line_.replace(at, 2, "  ");  // a no-break space, as pasted from a web page
  }
  return found;
}

bool Lines::next(bool comments) {
  words_.clear();
  while (words_.empty() && read_line()) {
    const char* at = line_.data();
    const char* const end = at + std::min(line_.size(), comments ? line_.find('%') : line_.size());
    while ((at = std::find_if_not(at, end, is_blank)) != end) {
      const char* const after = std::find_if(at, end, is_blank);
      words_.emplace_back(at, after - at);
      at = after;
    }
  }
  return !words_.empty();
}

double Lines::real(std::string_view word) const {
  const std::string text = with_c_exponent(word);
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  // strtod also reads hexadecimal, whose digits the change of exponent may have altered.
  if (*end != '\0' || text.find('x') != std::string::npos) fail(quoted(word) + " is not a number");
  if (!std::isfinite(value)) fail(quoted(word) + " is a NaN, or too large for double precision");
  return value;
}

long long Lines::integer(std::string_view word, const char* what, long long least,
                         long long most) const {
  int plain = 0;
  const auto result = std::from_chars(word.data(), word.data() + word.size(), plain);
  const bool whole_word = result.ec == std::errc() && result.ptr == word.data() + word.size();
  // MATLAB and NumPy write whole numbers as 1.0e+00.
  const double value = whole_word ? plain : real(word);
  if (value != std::floor(value) || value < static_cast<double>(least) ||
      value > static_cast<double>(most)) {
    fail(std::string(what) + " " + quoted(word) + " is not a whole number from " +
         std::to_string(least) + " to " + std::to_string(most));
  }
  return static_cast<long long>(value);
}

}  // namespace hetsolve
