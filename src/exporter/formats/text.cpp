#include "exporter/formats/text.hpp"

#include "base/format.hpp"
#include "base/text.hpp"
#include "exporter/formats/byte_search.hpp"

namespace sbx {
namespace {

constexpr std::size_t kLongestCharacter = 4;

std::optional<std::string_view> wide_encoding(std::string_view head) {
  using namespace std::string_view_literals;
  if (head == "\xFF\xFE\0\0"sv || head == "\0\0\xFE\xFF"sv) return "UTF-32";
  if (head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF")) return "UTF-16";
  std::string shape;  // without a byte order mark, the zeros of ASCII letters tell
  for (const char byte : head) shape += byte == '\0' ? '0' : 'x';
  if (shape == "x000" || shape == "000x") return "UTF-32";
  if (shape == "x0x0" || shape == "0x0x") return "UTF-16";
  return std::nullopt;
}

// Skips ASCII, and the characters of two or three bytes that any continuation bytes complete.
// That is nearly all text, at several times the speed of decoding it.
std::size_t skip_common_characters(std::string_view text, std::size_t at) {
  const auto within = [&](std::size_t offset, unsigned char low, unsigned char high) {
    const auto byte = static_cast<unsigned char>(text[at + offset]);
    return byte >= low && byte <= high;
  };
  while (at + 3 <= text.size()) {
    if (within(0, 0xC2, 0xDF) && within(1, 0x80, 0xBF)) {
      at += 2;
    } else if (within(0, 0xE1, 0xEC) && within(1, 0x80, 0xBF) && within(2, 0x80, 0xBF)) {
      at += 3;
    } else if (within(0, 0x00, 0x7F)) {
      at = find_byte(text, at, [](auto bytes) { return bytes < 0; });
    } else {
      break;
    }
  }
  return at;
}

}  // namespace

std::string_view TextChunks::next() {
  if (ended_) return {};
  const std::string_view chunk = source_.next();
  head_ += chunk.substr(0, kLongestCharacter - head_.size());
  if (const std::size_t nul = chunk.find('\0'); nul != std::string_view::npos) {
    found_nul(position_after(chunk.substr(0, nul)));
    ended_ = true;
    return {};
  }
  if (!flaw_) check_utf8(chunk);
  position_ = position_after(chunk);
  ended_ = chunk.empty();
  return chunk;
}

TextChunks::Position TextChunks::position_after(std::string_view bytes) const {
  const std::size_t line_feeds = count_line_feeds(bytes);
  if (line_feeds == 0) return {position_.line, position_.column + bytes.size()};
  return {position_.line + line_feeds, bytes.size() - bytes.rfind('\n')};
}

// Returns how many bytes of `chunk` need no further check.
std::size_t TextChunks::finish_cut_character(std::string_view chunk) {
  const std::size_t known = cut_.size();
  cut_ += chunk.substr(0, kLongestCharacter - known);
  if (const auto point = first_code_point(cut_)) {
    cut_.clear();
    return point->length - known;
  }
  if (chunk.empty() || cut_.size() == kLongestCharacter) found_bad_utf8(cut_position_, cut_[0]);
  return chunk.size();
}

void TextChunks::check_utf8(std::string_view chunk) {
  std::size_t at = cut_.empty() ? 0 : finish_cut_character(chunk);
  while ((at = skip_common_characters(chunk, at)) < chunk.size()) {
    if (const auto point = first_code_point(chunk.substr(at))) {
      at += point->length;
    } else if (chunk.size() - at < kLongestCharacter) {
      cut_ = chunk.substr(at);
      cut_position_ = position_after(chunk.substr(0, at));
      return;
    } else {
      found_bad_utf8(position_after(chunk.substr(0, at)), chunk[at]);
      return;
    }
  }
}

void TextChunks::found_nul(Position where) {
  const auto encoding = wide_encoding(head_);
  flaw_ = Flaw{Reason::kNulByte,
               encoding ? formatted("the file looks like {}; write it as UTF-8", *encoding)
                        : formatted("line {}, column {}: a NUL byte, which text never holds",
                                    where.line, where.column)};
}

void TextChunks::found_bad_utf8(Position where, char byte) {
  flaw_ = Flaw{
      Reason::kNotUtf8,
      formatted("line {}, column {}: byte 0x{} is not UTF-8; the file may be {}; write it as UTF-8",
                where.line, where.column, to_hex({&byte, 1}),
                wide_encoding(head_).value_or("Windows-1252, Latin-1 or another legacy encoding"))};
}

}  // namespace sbx
