// Adds up a process tree's CPU time from samples, and keeps the time of processes that have gone.
//
// A process that is waited for moves its time to its parent's `children` counter. One that nobody
// waits for takes it along, so what was last sampled of it is kept here.
#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "base/clock.hpp"

namespace sbx {

class CpuLedger {
 public:
  struct Times {
    Nanoseconds own = 0;
    Nanoseconds children = 0;
  };
  using Process = std::pair<std::uint64_t, std::uint64_t>;  // pid and start time
  using Sample = std::map<Process, Times>;

  Nanoseconds total_after(Sample sample);

 private:
  Sample last_;
  Nanoseconds unclaimed_ = 0;  // of the departed; a `children` counter may still take it over
  Nanoseconds unwaited_ = 0;   // of the departed, for good
};

}  // namespace sbx
