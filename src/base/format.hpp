// fmt::format, with fmt's implementation compiled once instead of in every file.
#pragma once

#include <fmt/core.h>

#include <string>

namespace sbx {

std::string format_erased(fmt::string_view pattern, fmt::format_args arguments);

template <typename... Args>
std::string formatted(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
  return format_erased(pattern, fmt::make_format_args(arguments...));
}

}  // namespace sbx
