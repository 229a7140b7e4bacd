// The CPUs that the caller may use, of which each job gets a few.
#pragma once

#include <sched.h>

#include <cstdint>
#include <vector>

#include "state/journal.hpp"

namespace sbx {

class CallerCpus {
 public:
  CallerCpus();
  [[nodiscard]] std::uint64_t count() const { return numbers_.size(); }
  // The position of the one that we are on, which the scheduler has just found free.
  [[nodiscard]] std::uint64_t current() const;
  [[nodiscard]] cpu_set_t set_of(const CpuRange& range) const;

 private:
  std::vector<int> numbers_;
};

}  // namespace sbx
