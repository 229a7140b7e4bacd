// A move-only file descriptor.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <utility>

namespace sbx {

class Fd {
 public:
  Fd() = default;
  // Takes the result of a system call as it is: a negative one makes an empty Fd.
  explicit Fd(long descriptor) : descriptor_(static_cast<int>(descriptor)) {}
  Fd(Fd&& other) noexcept : descriptor_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    reset(other.release());
    return *this;
  }
  Fd(const Fd&) = delete;
  Fd& operator=(const Fd&) = delete;
  ~Fd() { reset(); }

  [[nodiscard]] int get() const { return descriptor_; }
  explicit operator bool() const { return descriptor_ >= 0; }
  int release() { return std::exchange(descriptor_, -1); }

  // Keeps errno, so that a failure can still be reported after its descriptors are gone.
  void reset(int replacement = -1) {
    const int error_number = errno;
    if (descriptor_ >= 0) close(descriptor_);
    descriptor_ = replacement;
    errno = error_number;
  }

 private:
  int descriptor_ = -1;
};

}  // namespace sbx
