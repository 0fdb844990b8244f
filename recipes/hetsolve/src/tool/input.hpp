// The bytes of a file that may be gzipped, or be one member of a tar archive.
#pragma once

#include <zlib.h>

#include <cstdio>
#include <memory>
#include <string>
#include <vector>

namespace hetsolve {

// Which member of an archive to read. The SuiteSparse collection names them NAME/NAME.mtx and
// NAME/NAME_b.mtx.
enum class Member : bool { matrix, right_hand_side };

class Input {
 public:
  Input(std::string path, Member member);

  const std::string& path() const { return path_; }
  // The next byte, or EOF.
  int peek() { return next_ < end_ || refill() ? static_cast<unsigned char>(buffer_[next_]) : EOF; }
  int get() {
    const int byte = peek();
    if (byte != EOF) ++next_;
    return byte;
  }

 private:
  struct Close {
    void operator()(gzFile file) const { gzclose(file); }
  };

  [[noreturn]] void fail(const std::string& message) const;
  std::size_t read(unsigned long long most);
  void skip(unsigned long long bytes);
  bool at_archive_header() const;
  void find(Member member);
  bool refill();

  std::string path_;
  std::unique_ptr<gzFile_s, Close> file_;
  std::vector<char> buffer_;
  std::size_t next_ = 0;
  std::size_t end_ = 0;
  unsigned long long left_ = ~0ULL;  // of the member
};

}  // namespace hetsolve
