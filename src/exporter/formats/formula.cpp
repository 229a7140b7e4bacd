#include "exporter/formats/formula.hpp"

#include <strings.h>

#include <algorithm>
#include <array>

namespace sbx {
namespace {

bool is_decimal_digit(char byte) { return byte >= '0' && byte <= '9'; }

// Function names are translated, so whatever is not ASCII may be a letter.
bool is_name_letter(char byte) {
  return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || byte == '_' ||
         static_cast<unsigned char>(byte) >= 0x80;
}

// LOG10 is a name; the 1 of "+1(555) 0100" is not.
bool ends_with_name(std::string_view text) {
  while (!text.empty() && (is_decimal_digit(text.back()) || text.back() == '.')) {
    text.remove_suffix(1);
  }
  for (const std::string_view sign : {"€", "£", "¥", "₹", "°"}) {
    if (text.ends_with(sign)) return false;
  }
  return !text.empty() && is_name_letter(text.back());
}

bool is_name_part(char byte) {
  return is_name_letter(byte) || is_decimal_digit(byte) || byte == '.';
}

std::string_view without_leading_blanks(std::string_view text) {
  while (!text.empty() && static_cast<unsigned char>(text.front()) <= ' ') text.remove_prefix(1);
  return text;
}

// The two sides of the ! in Sheet1!A1, 'My sheet'!$A$1 and [1]!total.
bool ends_with_sheet(std::string_view text) {
  return !text.empty() && (is_name_part(text.back()) || text.back() == '\'' || text.back() == ']');
}

bool starts_with_item(std::string_view text) {
  return !text.empty() && (is_name_letter(text[0]) || is_decimal_digit(text[0]) || text[0] == '$' ||
                           text[0] == '\'');
}

// "@bob thanks!See you": a word that follows another, and then no digit, $ or : as a cell would
// have.
bool is_exclamation(std::string_view before, std::string_view after) {
  const auto word_start = std::find_if_not(before.rbegin(), before.rend(), is_name_part);
  const std::string_view earlier = before.substr(0, before.rend() - word_start);
  const bool follows_word = word_start != before.rbegin() && earlier.size() > 2 &&
                            earlier.back() == ' ' && is_name_part(earlier[earlier.size() - 2]);
  const auto word_end = std::ranges::find_if_not(after, is_name_letter);
  return follows_word && (word_end == after.end() || *word_end == ' ' || *word_end == '!');
}

bool starts_with_bare_topic(std::string_view text) {
  text.remove_prefix(std::ranges::find_if_not(text, is_name_part) - text.begin());
  text = without_leading_blanks(text);
  return text.starts_with('!') && starts_with_item(text.substr(1));
}

bool calls_outward_function(std::string_view text, std::size_t parenthesis) {
  // IMAGE counts only with an address, since "image(1).png" is a common cell.
  static constexpr auto kCalls = std::to_array<std::string_view>(
      {"dde(", "hyperlink(", "image(\"", "importdata(", "importfeed(", "importhtml(",
       "importrange(", "importxml(", "rtd(", "webservice("});
  return std::ranges::any_of(kCalls, [&](std::string_view call) {
    const std::size_t name_length = call.find('(');
    if (parenthesis < name_length) return false;
    const std::size_t start = parenthesis - name_length;
    return text.size() - start >= call.size() &&
           strncasecmp(&text[start], call.data(), call.size()) == 0 &&
           (start == 0 || !is_name_letter(text[start - 1]));
  });
}

}  // namespace

bool FormulaJudge::add_line(std::string_view text) {
  if (state_ == State::kBlank) {
    const std::string_view rest = without_leading_blanks(text);
    // A leading blank makes a cell text, unless the importer is set to trim it.
    if (rest.size() < text.size() || text.empty()) scope_ = Scope::kOutwardFormula;
    if (rest.empty()) return false;
    if (rest.front() == '=' && scope_ == Scope::kAnyFormula) return true;
    state_ = may_start_with(rest.front()) ? State::kSigned : State::kHarmless;
  }
  return state_ == State::kSigned && goes_on_as_formula(text);
}

bool FormulaJudge::goes_on_as_formula(std::string_view text) {
  const bool any = scope_ == Scope::kAnyFormula;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '(') {
      if (any ? ends_with_name(text.substr(0, at)) : calls_outward_function(text, at)) return true;
    } else if (text[at] == '|') {  // program|topic!item
      const std::string_view topic = without_leading_blanks(text.substr(at + 1));
      if (starts_with_bare_topic(topic)) return true;
      in_topic_ = in_topic_ || any || topic.empty() || topic.front() == '\'';
    } else if (text[at] == '!') {
      if (in_topic_ &&
          (text.substr(0, at).ends_with('\'') || starts_with_item(text.substr(at + 1)))) {
        return true;
      }
      const std::string_view before = text.substr(0, at);
      const std::string_view after = text.substr(at + 1);
      if (any && ends_with_sheet(before) && starts_with_item(after) &&
          !is_exclamation(before, after)) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace sbx
