#include "policy/profile/fields.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace sbx::fields {
namespace {

template <typename Type>
const Type& expect(const SettingValue& value, std::string_view expected) {
  if (const auto* typed = std::get_if<Type>(&value)) return *typed;
  fail("must be {}", expected);
}

std::string quantity_text(const SettingValue& value, std::string_view expected) {
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return std::to_string(*whole);
  if (const auto* real = std::get_if<double>(&value)) return formatted("{:.9f}", *real);
  return expect<std::string>(value, expected);
}

std::string pattern_below(const std::string& typed, std::string_view base, std::string_view fix) {
  const auto pattern = plain_relative_path(typed);
  if (!pattern || pattern->empty()) {
    fail("'{}' must be a path or glob below {}, without '..'{}", escaped(typed), base, fix);
  }
  if (typed.ends_with('/')) {
    fail("'{}' names a directory; for the files in it write '{}/**'", escaped(typed),
         escaped(*pattern));
  }
  return *pattern;
}

std::string program_path(const std::string& typed) {
  if (!typed.starts_with('/')) {
    fail("'{}' must be an absolute path, such as \"/usr/bin/sort\"", escaped(typed));
  }
  return typed;
}

}  // namespace

Field flag(bool& member) {
  return {[&member](const SettingValue& value) { member = expect<bool>(value, "true or false"); },
          [&member] { return member; }};
}

Field count(std::uint64_t& member, std::int64_t least, std::int64_t most) {
  return {[&member, least, most](const SettingValue& value) {
            const auto* number = std::get_if<std::int64_t>(&value);
            if (number == nullptr || *number < least || *number > most) {
              fail("must be a whole number from {} to {}", least, most);
            }
            member = *number;
          },
          [&member] { return static_cast<std::int64_t>(member); }};
}

Field size(std::uint64_t& member, std::uint64_t least) {
  return {[&member, least](const SettingValue& value) {
            member = parse_size(quantity_text(value, "a size, such as \"256MiB\""));
            if (member < least) fail("must be at least {}", format_size(least));
          },
          [&member] { return static_cast<std::int64_t>(member); },
          [&member] { return exact_size(member); }};
}

Field duration(Nanoseconds& member, Nanoseconds least) {
  return {[&member, least](const SettingValue& value) {
            member = parse_duration(quantity_text(value, "a duration, such as \"30s\""));
            if (member < least) fail("must be at least {}", exact_duration(least));
          },
          [&member]() -> SettingValue {
            if (member % kSecond == 0) return member / kSecond;
            return static_cast<double>(member) / kSecond;
          },
          [&member] { return exact_duration(member); }};
}

Field text(std::string& member, TextCheck normalise) {
  return {[&member, normalise](const SettingValue& value) {
            member = expect<std::string>(value, "a string");
            if (normalise != nullptr) member = normalise(member);
          },
          [&member] { return member; }};
}

Field list(TextList& member, TextCheck normalise) {
  return {[&member, normalise](const SettingValue& value) {
            if (std::holds_alternative<std::string>(value)) {
              fail(
                  "must be a list of strings, such as [\"a\", \"b\"], not the string {}; after "
                  "--set, put the whole KEY=VALUE in single quotes",
                  escaped(to_toml(value)));
            }
            member = expect<TextList>(value, R"(a list of strings, such as ["a", "b"])");
            if (normalise != nullptr) std::ranges::transform(member, member.begin(), normalise);
          },
          [&member] { return member; }};
}

Field variables(TextTable& member) {
  return {[&member](const SettingValue& value) {
            for (const auto& [name, content] :
                 expect<TextTable>(value, "a table of strings, such as {NAME = \"value\"}")) {
              if (name.empty() || name.find_first_of(std::string_view("=\0", 2)) < name.size()) {
                fail("'{}' cannot be the name of a variable", escaped(name));
              }
              member[name] = content;
            }
          },
          [&member] { return member; }};
}

Field programs(bool& anything, TextList& paths) {
  return {
      [&anything, &paths](const SettingValue& value) {
        const auto* word = std::get_if<std::string>(&value);
        anything = word != nullptr && *word == "any";
        paths.clear();
        if (anything || (word != nullptr && *word == "command")) return;
        for (const auto& path : expect<TextList>(value, R"("command", "any" or a list of paths)")) {
          paths.push_back(program_path(path));
        }
      },
      [&anything, &paths]() -> SettingValue {
        if (!paths.empty()) return paths;
        return std::string(anything ? "any" : "command");
      }};
}

Field fixed(const SettingValue& only, std::string_view reason) {
  return {[only, reason](const SettingValue& value) {
            if (value != only) fail("must be {}: {}", to_toml(only), reason);
          },
          [only] { return only; }};
}

std::size_t word_index(std::string_view words, const SettingValue& value) {
  const auto* typed = std::get_if<std::string>(&value);
  TextList quoted;
  for (const std::string_view word : split(words, '|')) {
    if (typed != nullptr && *typed == word) return quoted.size();
    quoted.push_back(to_toml(std::string(word)));
  }
  fail("must be {}", join(quoted, " or "));
}

std::string word_at(std::string_view words, std::size_t index) {
  return std::string(split(words, '|').at(index));
}

std::string input_pattern(const std::string& typed) {
  return pattern_below(typed, "the working directory", "; --in takes any path");
}

std::string export_pattern(const std::string& typed) {
  const bool absolute = typed.starts_with("/out/");
  return pattern_below(typed, "/out", absolute ? "; leave out the '/out/'" : "");
}

std::string host_path(const std::string& typed) {
  if (typed.empty()) fail("a path cannot be empty");
  return typed;
}

}  // namespace sbx::fields
