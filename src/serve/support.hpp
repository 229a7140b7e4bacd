// Small things that every part of the server uses.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/format.hpp"
#include "serve/model.hpp"

namespace sbx::serve {

Milliseconds wall_clock();
// Setting the date does not move this one.
Milliseconds steady_clock();
// As RFC 3339, in UTC.
std::string timestamp(Milliseconds time);

// `prefix`, then `bytes` random bytes in hex.
std::string random_id(std::string_view prefix, std::size_t bytes = 16);
// "sha256:" and 64 lower-case hex digits.
bool is_digest(std::string_view text);
// Decimal digits and nothing else.
std::optional<std::int64_t> whole_number(std::string_view text);

// Shorter than `length` only where the file ends.
std::string read_range(int file, Bytes offset, Bytes length);
// Of the whole file, in hex.
std::string sha256_of_file(int file);

// One line for the operator, on standard error.
template <typename... Args>
void log(fmt::format_string<const Args&...> message, const Args&... arguments) {
  try_write_all(STDERR_FILENO, "sbx-serve: " + formatted<Args...>(message, arguments...) + "\n");
}

// Wakes a thread that polls descriptor().
class Doorbell {
 public:
  Doorbell();
  void ring() const;
  void clear() const;
  [[nodiscard]] int descriptor() const { return event_.get(); }

 private:
  Fd event_;
};

}  // namespace sbx::serve
