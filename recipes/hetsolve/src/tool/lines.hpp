// A text file as numbered lines of words, and the numbers that Fortran and C programs write.
#pragma once

#include <cstdio>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "input.hpp"

namespace hetsolve {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

class Lines {
 public:
  Lines(std::string path, Member member) : input_(std::move(path), member) {}

  // Move to the next line that has words, or return false at the end of the file.
  // With `comments`, a line stops at its first '%'.
  bool next(bool comments);

  // In lower case.
  const std::vector<std::string_view>& words() const { return words_; }
  long long number() const { return number_; }

  double real(std::string_view word) const;
  long long integer(std::string_view word, const char* what, long long least, long long most) const;

  // Throw "PATH: line N: message", for this line or an earlier one.
  [[noreturn]] void fail(const std::string& message) const { fail_at(number_, message); }
  [[noreturn]] void fail_at(long long number, const std::string& message) const;

 private:
  bool read_line();

  Input input_;
  long long number_ = 0;
  std::string line_;
  std::vector<std::string_view> words_;
};

// The word in quotes, short and printable enough for a message.
std::string quoted(std::string_view word);

}  // namespace hetsolve
