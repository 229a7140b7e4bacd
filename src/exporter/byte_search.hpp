// Searches that take sixteen bytes a step. The compiler's vector types make them SSE2 or NEON.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace sbx {

using ByteLanes = signed char __attribute__((vector_size(16)));

inline ByteLanes load_lanes(std::string_view text, std::size_t at) {
  ByteLanes lanes{};
  std::memcpy(&lanes, &text[at], sizeof lanes);
  return lanes;
}

// The index of the first byte from `at` on that passes `test`, or the size of `text`.
// `test` is applied both to ByteLanes and to single signed bytes.
template <typename Test>
std::size_t find_byte(std::string_view text, std::size_t at, Test test) {
  static_assert(std::endian::native == std::endian::little);
  for (; at + sizeof(ByteLanes) <= text.size(); at += sizeof(ByteLanes)) {
    const auto [low, high] =
        std::bit_cast<std::array<std::uint64_t, 2>>(test(load_lanes(text, at)));
    if (low != 0) return at + std::countr_zero(low) / 8;
    if (high != 0) return at + 8 + std::countr_zero(high) / 8;
  }
  while (at < text.size() && !test(static_cast<signed char>(text[at]))) ++at;
  return at;
}

template <signed char... kWanted>
std::size_t find_any(std::string_view text, std::size_t at = 0) {
  return find_byte(text, at, [](auto bytes) { return ((bytes == kWanted) | ...); });
}

inline std::size_t count_line_feeds(std::string_view text) {
  constexpr std::size_t kStride = 127 * sizeof(ByteLanes);  // as far as a lane can count
  std::size_t count = 0;
  for (; text.size() >= kStride; text.remove_prefix(kStride)) {
    ByteLanes counts{};
    for (std::size_t at = 0; at < kStride; at += sizeof counts) {
      counts -= load_lanes(text, at) == '\n';  // a lane that matches is -1
    }
    for (std::size_t lane = 0; lane < sizeof counts; ++lane) count += counts[lane];
  }
  for (const char byte : text) count += byte == '\n' ? 1 : 0;
  return count;
}

}  // namespace sbx
