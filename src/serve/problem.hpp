// A refusal that a client is told about, as an RFC 9457 problem document.
#pragma once

#include <stdexcept>
#include <string>

#include "base/format.hpp"

namespace sbx::serve {

enum class Status {
  kOk = 200,
  kCreated = 201,
  kAccepted = 202,
  kNoContent = 204,
  kBadRequest = 400,
  kUnauthorized = 401,
  kForbidden = 403,
  kNotFound = 404,
  kMethodNotAllowed = 405,
  kConflict = 409,
  kTooLarge = 413,
  kTooManyRequests = 429,
  kInternalError = 500,
  kUnavailable = 503,
};

class Problem : public std::runtime_error {
 public:
  Problem(Status status, const std::string& detail) : std::runtime_error(detail), status_(status) {}
  [[nodiscard]] Status status() const { return status_; }

 private:
  Status status_;
};

template <typename... Args>
[[noreturn]] void refuse(Status status, fmt::format_string<const Args&...> detail,
                         const Args&... arguments) {
  throw Problem(status, formatted<Args...>(detail, arguments...));
}

}  // namespace sbx::serve
