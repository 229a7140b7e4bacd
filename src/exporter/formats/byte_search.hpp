// Searches that take sixteen bytes a step. The compiler's vector types make them SSE2 or NEON.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace sbx {

constexpr std::size_t kLaneCount = 16;
using ByteLanes = signed char __attribute__((vector_size(kLaneCount)));

inline ByteLanes load_lanes(std::string_view text, std::size_t at) {
  ByteLanes lanes{};
  std::memcpy(&lanes, &text[at], sizeof lanes);
  return lanes;
}

// One bit for each lane of a comparison's result, lowest first.
inline unsigned lane_bits(ByteLanes matches) {
#ifdef __SSE2__
  return _mm_movemask_epi8(std::bit_cast<__m128i>(matches));
#else
  static_assert(std::endian::native == std::endian::little);
  const auto gathered = [](std::uint64_t eight_lanes) {
    return (eight_lanes & 0x8080808080808080U) * 0x0002040810204081U >> 56U;
  };
  using Halves = std::array<std::uint64_t, 2>;
  const auto [low, high] = std::bit_cast<Halves>(matches);
  return static_cast<unsigned>(gathered(low) | gathered(high) << 8U);
#endif
}

// Which of the next sixteen bytes pass `test`; there may be fewer, but at least one.
template <typename Test>
inline unsigned test_lanes(std::string_view text, std::size_t at, Test test) {
  const std::size_t left = text.size() - at;
  if (left >= kLaneCount) return lane_bits(test(load_lanes(text, at)));
  if (text.size() >= kLaneCount) {
    return lane_bits(test(load_lanes(text, text.size() - kLaneCount))) >> (kLaneCount - left);
  }
  ByteLanes lanes{};
  std::memcpy(&lanes, &text[at], left);
  return lane_bits(test(lanes)) & ((1U << left) - 1);
}

// The index of the first byte from `at` on that passes `test`, or the size of `text`.
template <typename Test>
inline std::size_t find_byte(std::string_view text, std::size_t at, Test test) {
  for (; at < text.size(); at += kLaneCount) {
    if (const unsigned bits = test_lanes(text, at, test)) return at + std::countr_zero(bits);
  }
  return text.size();
}

template <signed char... kWanted>
constexpr auto kIsAnyOf = [](ByteLanes bytes) -> ByteLanes { return ((bytes == kWanted) | ...); };

template <signed char... kWanted>
inline std::size_t find_any(std::string_view text, std::size_t at = 0) {
  return find_byte(text, at, kIsAnyOf<kWanted...>);
}

// Calls `visit` with the index of each of the wanted bytes, in order.
template <signed char... kWanted, typename Visit>
inline void for_each_of(std::string_view text, Visit visit) {
  for (std::size_t at = 0; at < text.size(); at += kLaneCount) {
    for (unsigned bits = test_lanes(text, at, kIsAnyOf<kWanted...>); bits != 0; bits &= bits - 1) {
      visit(at + std::countr_zero(bits));
    }
  }
}

inline std::size_t count_line_feeds(std::string_view text) {
  constexpr std::size_t kStride = 127 * kLaneCount;  // as far as a lane can count
  std::size_t count = 0;
  for (; text.size() >= kStride; text.remove_prefix(kStride)) {
    ByteLanes counts{};
    for (std::size_t at = 0; at < kStride; at += kLaneCount) {
      counts -= load_lanes(text, at) == '\n';  // a lane that matches is -1
    }
    for (std::size_t lane = 0; lane < kLaneCount; ++lane) count += counts[lane];
  }
  for (const char byte : text) count += byte == '\n' ? 1 : 0;
  return count;
}

}  // namespace sbx
