// The kinds of value that a profile key can take.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "policy/profile/keys.hpp"

namespace sbx::fields {

// Returns the text in its normal form, or fails.
using TextCheck = std::string (*)(const std::string&);

Field flag(bool& member);
Field count(std::uint64_t& member, std::int64_t least, std::int64_t most);
Field size(std::uint64_t& member, std::uint64_t least);
Field duration(Nanoseconds& member, Nanoseconds least = kMillisecond);
Field text(std::string& member, TextCheck normalise = nullptr);
Field list(TextList& member, TextCheck normalise = nullptr);
Field variables(TextTable& member);
// "command", "any" or a list of paths.
Field programs(bool& anything, TextList& paths);
// A key with one possible value.
Field fixed(const SettingValue& only, std::string_view reason);

// `words` is a literal that names the enumerators in their order: "stop|truncate".
std::size_t word_index(std::string_view words, const SettingValue& value);
std::string word_at(std::string_view words, std::size_t index);

template <typename Enum>
Field choice(Enum& member, std::string_view words) {
  return {[&member, words](const SettingValue& value) {
            member = static_cast<Enum>(word_index(words, value));
          },
          [&member, words] { return word_at(words, static_cast<std::size_t>(member)); }};
}

std::string input_pattern(const std::string& typed);
std::string export_pattern(const std::string& typed);
std::string host_path(const std::string& typed);

}  // namespace sbx::fields
