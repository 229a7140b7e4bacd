#include "exporter/formula.hpp"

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
  return !text.empty() && is_name_letter(text.back());
}

bool starts_with_reference(std::string_view text) {
  return !text.empty() && (is_name_letter(text[0]) || is_decimal_digit(text[0]) || text[0] == '$' ||
                           text[0] == '\'');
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
    const auto* first = std::ranges::find_if(
        text, [](char byte) { return static_cast<unsigned char>(byte) > ' '; });
    // A leading blank makes a cell text, unless the importer is set to trim it.
    if (first != text.begin() || text.empty()) scope_ = Scope::kOutwardFormula;
    if (first == text.end()) return false;
    if (*first == '=' && scope_ == Scope::kAnyFormula) return true;
    state_ = may_start_with(*first) ? State::kSigned : State::kHarmless;
  }
  return state_ == State::kSigned && goes_on_as_formula(text);
}

bool FormulaJudge::goes_on_as_formula(std::string_view text) {
  const bool any = scope_ == Scope::kAnyFormula;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '|') {
      after_bar_ = true;
    } else if (text[at] == '(') {
      if (any ? ends_with_name(text.substr(0, at)) : calls_outward_function(text, at)) return true;
    } else if (text[at] == '!') {  // program|topic!item, or Sheet!A1
      const bool after_quote = at > 0 && text[at - 1] == '\'';
      const bool refers = starts_with_reference(text.substr(at + 1));
      if (after_bar_ ? refers || after_quote : refers && any) return true;
    }
  }
  return false;
}

}  // namespace sbx
