// Time as plain integers on one clock, which keeps counting while the machine sleeps.
#pragma once

#include <algorithm>
#include <cstdint>
#include <ctime>

namespace sbx {

using Nanoseconds = std::int64_t;

constexpr Nanoseconds kMillisecond = 1'000'000;
constexpr Nanoseconds kSecond = 1'000 * kMillisecond;

// A file can have a time that is centuries further off than fits.
inline Nanoseconds to_nanoseconds(const timespec& time) {
  constexpr std::int64_t kMostSeconds = INT64_MAX / kSecond - 2;
  return std::clamp<std::int64_t>(time.tv_sec, -kMostSeconds, kMostSeconds) * kSecond +
         time.tv_nsec;
}

// A negative duration becomes zero.
inline timespec to_timespec(Nanoseconds duration) {
  if (duration < 0) return {};
  return {.tv_sec = duration / kSecond, .tv_nsec = duration % kSecond};
}

inline Nanoseconds read_clock(clockid_t clock) {
  timespec time{};
  return clock_gettime(clock, &time) == 0 ? to_nanoseconds(time) : -1;
}

inline Nanoseconds now() { return read_clock(CLOCK_BOOTTIME); }

inline void sleep_for(Nanoseconds duration) {
  const timespec time = to_timespec(duration);
  nanosleep(&time, nullptr);
}

}  // namespace sbx
