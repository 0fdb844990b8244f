// zlib passes a file through unchanged if it is not gzipped, so the name plays no part.
#include "input.hpp"

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "session.hpp"

namespace hetsolve {
namespace {

// A tar archive is made of blocks. A member's header is one, with these fields.
constexpr std::size_t tar_block = 512;
constexpr std::size_t name_length = 100, size_at = 124, size_length = 12, type_at = 156,
                      magic_at = 257;

bool ends_with(const std::string& text, const std::string& end) {
  return text.size() >= end.size() && text.compare(text.size() - end.size(), end.size(), end) == 0;
}

bool is_member(std::string name, Member member) {
  if (name.rfind("./", 0) == 0) name.erase(0, 2);
  const bool right_hand_side = member == Member::right_hand_side;
  const std::size_t slash = name.find('/');
  if (slash == std::string::npos) {
    return name[0] != '.' && ends_with(name, ".mtx") &&
           ends_with(name, "_b.mtx") == right_hand_side;
  }
  return name.substr(slash + 1) == name.substr(0, slash) + (right_hand_side ? "_b.mtx" : ".mtx");
}

}  // namespace

Input::Input(std::string path, Member member)
    : path_(std::move(path)), file_(gzopen(path_.c_str(), "rb")), buffer_(std::size_t{1} << 16) {
  if (!file_) fail(std::strerror(errno));
  end_ = read(tar_block);
  if (at_archive_header()) find(member);
}

void Input::fail(const std::string& message) const {
  throw Error(HETSOLVE_ERROR_ARGUMENT, path_ + ": " + message);
}

std::size_t Input::read(unsigned long long most) {
  const int count =
      gzread(file_.get(), buffer_.data(), std::min<unsigned long long>(most, buffer_.size()));
  int code = Z_OK;
  gzerror(file_.get(), &code);
  if (code == Z_ERRNO) fail(std::strerror(errno));
  if (code == Z_MEM_ERROR) throw std::bad_alloc();
  if (code == Z_BUF_ERROR) fail("the gzip file is cut short: download it again");
  if (count < 0 || code != Z_OK) fail("the gzip file is damaged: download it again");
  return count;
}

void Input::skip(unsigned long long bytes) {
  while (const std::size_t count = read(bytes)) bytes -= count;
}

bool Input::at_archive_header() const {
  return end_ == tar_block && buffer_[name_length - 1] == '\0' &&
         std::memcmp(&buffer_[magic_at], "ustar", std::strlen("ustar")) == 0;
}

void Input::find(Member member) {
  for (; at_archive_header(); end_ = read(tar_block)) {
    const auto size =
        std::strtoull(std::string(&buffer_[size_at], size_length).c_str(), nullptr, 8);
    if (buffer_[type_at] == '0' && is_member(buffer_.data(), member)) {
      left_ = size;
      end_ = 0;
      return;
    }
    skip((size + tar_block - 1) / tar_block * tar_block);
  }
  fail(std::string("the archive has no ") +
       (member == Member::matrix ? "NAME/NAME.mtx" : "NAME/NAME_b.mtx") +
       ": unpack it, and name the file");
}

bool Input::refill() {
  if (left_ == 0) skip(~0ULL);  // gzip's checksum is at the very end
  next_ = 0;
  end_ = read(left_);
  left_ -= end_;
  return end_ > 0;
}

}  // namespace hetsolve
