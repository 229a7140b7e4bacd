#include "launcher/streams/terminal_filter.hpp"

#include <utility>

#include "base/text.hpp"

namespace sbx {
namespace {

constexpr std::size_t kIncomplete = std::string_view::npos;

// The length of the ESC [ ... m that `text` starts with, 0 if it does not, or kIncomplete.
std::size_t colour_length(std::string_view text) {
  constexpr std::size_t kLongest = 64;
  if (text.size() < 2) return kIncomplete;
  if (text[1] != '[') return 0;
  const std::size_t end = text.substr(0, kLongest).find_first_not_of("0123456789;:", 2);
  if (end == std::string_view::npos) return text.size() < kLongest ? kIncomplete : 0;
  return text[end] == 'm' ? end + 1 : 0;
}

bool may_be_cut_character(std::string_view text) {
  const auto is_continuation = [](char byte) {
    return (static_cast<unsigned char>(byte) >> 6U) == 2;
  };
  if (text.size() > 3 || static_cast<unsigned char>(text[0]) < 0xC2) return false;
  return (text.size() < 2 || is_continuation(text[1])) &&
         (text.size() < 3 || is_continuation(text[2]));
}

}  // namespace

std::string TerminalFilter::pass(std::string_view bytes) {
  const std::string input = std::exchange(held_, {}).append(bytes);
  std::string output;
  for (std::string_view rest = input; !rest.empty();) {
    std::size_t length = 0;
    if (rest[0] == '\x1b') {
      length = colour_length(rest);
      coloured_ = coloured_ || (length != 0 && length != kIncomplete);
    } else if (rest[0] == '\n' || rest[0] == '\t' || rest[0] == '\r') {
      length = 1;
    } else if (const auto point = first_code_point(rest)) {
      length = is_control(point->value) ? 0 : point->length;
    } else if (may_be_cut_character(rest)) {
      length = kIncomplete;
    }

    if (length == kIncomplete) {
      held_ = rest;
      break;
    }
    output += length > 0 ? rest.substr(0, length) : escaped(rest.substr(0, 1));
    rest.remove_prefix(length > 0 ? length : 1);
  }
  return output;
}

std::string TerminalFilter::finish() {
  return escaped(std::exchange(held_, {})) + (std::exchange(coloured_, false) ? "\x1b[0m" : "");
}

}  // namespace sbx
