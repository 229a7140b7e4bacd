// Sizes and durations as people write them. Units ignore letter case and an inner space.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/clock.hpp"

namespace sbx {

// Low enough that a few of them can be added without overflow.
constexpr std::uint64_t kLargestSize = std::uint64_t{1} << 50U;
constexpr Nanoseconds kLongestDuration = kSecond * 3600 * 24 * 365;

// "256MiB", "256 mb", "1.5G": every unit is a power of 1024, and a bare number is bytes.
std::uint64_t parse_size(std::string_view text);
// "30s", "500 ms", "2m", "1.5h": a bare number is seconds.
Nanoseconds parse_duration(std::string_view text);

// Rounded, for messages: "78 B", "9 MiB", "1.5 KiB"; "30 s", "0.04 s", "10 min".
std::string format_size(std::uint64_t bytes);
std::string format_duration(Nanoseconds duration);

// Without loss, in the largest unit that divides them: "64MiB", "1500ms".
std::string exact_size(std::uint64_t bytes);
std::string exact_duration(Nanoseconds duration);

}  // namespace sbx
