#pragma once

#include "base/clock.hpp"

namespace sbx {

// A job that has run this long is not one whose time a few page faults would change.
constexpr Nanoseconds kSettledAfter = 150 * kMillisecond;

// Unmaps this executable's read-only pages. Most served only the start-up; the kernel brings back
// from the page cache those that are used again.
void release_start_up_pages();

}  // namespace sbx
