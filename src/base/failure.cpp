#include "base/failure.hpp"

#include <cstring>

namespace sbx {

constexpr std::string_view kBeforeFix = "; ";

Failure::Failure(ErrorCode code, std::string cause, Fix fix, int error_number)
    : std::runtime_error(fix.text.empty() ? cause : cause + std::string(kBeforeFix) + fix.text),
      code_(code),
      cause_(std::move(cause)),
      fix_(std::move(fix)),
      error_number_(error_number) {}

Failure Failure::from(const std::exception& error) {
  const auto* failure = dynamic_cast<const Failure*>(&error);
  return failure != nullptr ? *failure : Failure(ErrorCode::kOther, error.what());
}

Failure Failure::or_code(ErrorCode code) const {
  return {code_ == ErrorCode::kOther ? code : code_, cause_, fix_, error_number_};
}

Failure Failure::or_fix(const Fix& fix) const {
  return {code_, cause_, fix_.text.empty() ? fix : fix_, error_number_};
}

Failure Failure::within(std::string_view context) const {
  return {code_, formatted("{}: {}", context, cause_), fix_, error_number_};
}

std::string error_text(int error_number) {
  const char* text = strerrordesc_np(error_number);
  return text != nullptr ? text : formatted("error {}", error_number);
}

void fail_step(const std::string& step, int error_number, ErrorCode code) {
  throw Failure(code, formatted("cannot {}: {}", step, error_text(error_number)), {}, error_number);
}

void fail_erased(ErrorCode code, fmt::string_view pattern, fmt::format_args arguments) {
  const std::string whole = format_erased(pattern, arguments);
  const std::size_t end = std::string_view(pattern.data(), pattern.size()).find(kBeforeFix);
  if (end == std::string_view::npos) throw Failure(code, whole);
  const std::string cause = format_erased({pattern.data(), end}, arguments);
  throw Failure(code, cause, {whole.substr(cause.size() + kBeforeFix.size())});
}

}  // namespace sbx
