// Reads fields from what sbx-exec printed as JSON, and from files of lines.
#pragma once

#include <string>
#include <string_view>

#include "selftest/step.hpp"

namespace sbx::selftest {

// Empty for a file that cannot be read.
std::string content_of(const std::string& path);
// The rest of each line of the file that starts with `prefix`, trimmed.
Words lines_after(const std::string& path, std::string_view prefix);

// `path` is a list of keys and indexes joined by dots. In an array, `#` is its length, and
// `KEY=VALUE:` its first element with that field, as in rejected.path=a.csv:reason.
// A string is given without quotes, and what is not there is "absent".
std::string field_of(std::string_view json, std::string_view path);

}  // namespace sbx::selftest
