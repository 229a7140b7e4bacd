// The one error type. Its message is for the user: it names the cause and, if there is one, the
// fix.
#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>

#include "base/format.hpp"

namespace sbx {

class Failure : public std::runtime_error {
 public:
  explicit Failure(const std::string& message, int error_number = 0)
      : std::runtime_error(message), error_number_(error_number) {}
  [[nodiscard]] int error_number() const { return error_number_; }

 private:
  int error_number_;
};

std::string error_text(int error_number);

// Throws "cannot STEP: ERROR TEXT".
[[noreturn]] void fail_step(const std::string& step, int error_number);

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> message, const Args&... arguments) {
  throw Failure(formatted<Args...>(message, arguments...));
}

// Passes on the result of a system call, or fails with the step's name and errno.
template <typename Result, typename... Args>
Result check(Result result, fmt::format_string<const Args&...> step, const Args&... arguments) {
  if (result < 0) {
    const int error_number = errno;
    fail_step(formatted<Args...>(step, arguments...), error_number);
  }
  return result;
}

}  // namespace sbx
