// Reads fields from what sbx-exec printed as JSON.
#pragma once

#include <string>
#include <string_view>

namespace sbx::selftest {

// `path` is a list of keys and indexes joined by dots. In an array, `#` is its length, and
// `KEY=VALUE:` its first element with that field, as in rejected.path=a.csv:reason.
// A string is given without quotes, and what is not there is "absent".
std::string field_of(std::string_view json, std::string_view path);

}  // namespace sbx::selftest
