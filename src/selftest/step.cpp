#include "selftest/step.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/failure.hpp"
#include "base/text.hpp"

namespace sbx::selftest {
namespace {

Words words_of(std::string_view line) {
  Words words;
  while (!(line = trim(line)).empty()) {
    const bool quoted = line.front() == '\'';
    if (quoted) line.remove_prefix(1);
    const std::size_t end = line.find(quoted ? '\'' : ' ');
    if (quoted && end == std::string_view::npos) fail("unclosed quote before {}", escaped(line));
    words.emplace_back(line.substr(0, end));
    line = end == std::string_view::npos ? "" : line.substr(end + 1);
  }
  return words;
}

Step parse_step(std::string_view line) {
  Step step;
  step.words = words_of(line);
  const auto take = [&words = step.words](std::string_view keyword) {
    const bool found = !words.empty() && words.front() == keyword;
    if (found) words.erase(words.begin());
    return found;
  };
  if (take("namespace:")) step.backend = "namespace";
  if (take("vm:")) step.backend = "vm";
  if (take("control")) step.on_mismatch = Status::kSetupFailure;
  if (take("given")) step.on_mismatch = Status::kInconclusive;
  if (take("needs")) step.on_mismatch = Status::kSkipped;
  step.retried = take("until");

  const auto arrow = std::ranges::find(step.words, "=>");
  step.expected = arrow == step.words.end() ? Words{"ok"} : Words(arrow + 1, step.words.end());
  step.words.erase(arrow, step.words.end());
  if (step.words.empty() || step.expected.empty()) fail("incomplete step: {}", escaped(line));
  return step;
}

std::string value_named(const std::string& name, const Values& values) {
  const std::size_t times = name.find('*');
  const auto found = values.find(name.substr(times + 1));
  if (found == values.end()) fail("no value for {}", name);
  if (times == std::string::npos) return found->second;
  return std::to_string(amount(name.substr(0, times)) * amount(found->second));
}

bool is_number(std::string_view word) {
  return !word.empty() && word.find_first_not_of("0123456789") == std::string_view::npos;
}

bool is_errno_name(std::string_view word) {
  return word.size() > 2 && word.front() == 'E' &&
         std::ranges::all_of(word, [](char letter) { return letter >= 'A' && letter <= 'Z'; });
}

bool word_matches(std::string_view word, std::string_view pattern) {
  if (pattern.starts_with('!')) return !word_matches(word, pattern.substr(1));
  return std::ranges::any_of(split(pattern, '|'), [word](std::string_view choice) {
    if (choice == "*") return true;
    if (choice == "refused") return is_errno_name(word);
    const std::size_t dots = choice.find("..");
    if (dots == std::string_view::npos) return word == choice;
    const std::string_view most = choice.substr(dots + 2);
    return is_number(word) && amount(word) >= amount(choice.substr(0, dots)) &&
           (most.empty() || amount(word) <= amount(most));
  });
}

bool alternative_matches(std::string_view result, Arguments patterns) {
  if (patterns.size() == 1 && patterns[0] == "*") return true;
  if (patterns.size() == 1 && patterns[0].starts_with('~')) {
    return result.find(patterns[0].substr(1)) != std::string_view::npos;
  }
  return std::ranges::equal(split(result, ' '), patterns, word_matches);
}

}  // namespace

std::string_view status_name(Status status) {
  constexpr std::array kNames{"PASS",    "FAIL",          "INCONCLUSIVE", "TEST_SETUP_FAILURE",
                              "SKIPPED", "NOT_APPLICABLE"};
  return kNames.at(static_cast<std::size_t>(status));
}

std::vector<Step> parse_script(std::string_view script) {
  std::vector<Step> steps;
  for (const std::string_view line : split(script, '\n')) {
    if (trim(line).empty() || trim(line).starts_with('#')) continue;
    const bool indented = line.starts_with(' ');
    if (indented && steps.empty()) fail("a script starts with an indented line: {}", line);
    (indented ? steps.back().job : steps).push_back(parse_step(line));
  }
  return steps;
}

Words expand(const Words& words, const Values& values) {
  Words expanded = words;
  for (std::string& word : expanded) {
    for (std::size_t start = 0; (start = word.find("${", start)) != std::string::npos;) {
      const std::size_t end = word.find('}', start);
      if (end == std::string::npos) fail("unclosed brace in {}", word);
      const std::string value = value_named(word.substr(start + 2, end - start - 2), values);
      word.replace(start, end + 1 - start, value);
      start += value.size();
    }
  }
  return expanded;
}

bool matches(std::string_view result, const Words& expected) {
  for (auto start = expected.begin();;) {
    const auto end = std::find(start, expected.end(), "or");
    if (alternative_matches(result, {start, end})) return true;
    if (end == expected.end()) return false;
    start = end + 1;
  }
}

std::uint64_t amount(std::string_view word) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  const std::string_view unit = word.substr(end - word.data());
  if (error == std::errc() && unit.empty()) return number;
  if (error == std::errc() && unit == "K") return number << 10U;
  if (error == std::errc() && unit == "M") return number << 20U;
  fail("{} is not an amount", escaped(word));
}

}  // namespace sbx::selftest
