#include "base/failure.hpp"

#include <cstring>

namespace sbx {

std::string error_text(int error_number) {
  const char* text = strerrordesc_np(error_number);
  return text != nullptr ? text : formatted("error {}", error_number);
}

void fail_step(const std::string& step, int error_number) {
  throw Failure(formatted("cannot {}: {}", step, error_text(error_number)), error_number);
}

}  // namespace sbx
