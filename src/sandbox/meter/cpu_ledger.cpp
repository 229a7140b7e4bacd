#include "sandbox/meter/cpu_ledger.hpp"

#include <algorithm>

namespace sbx {

Nanoseconds CpuLedger::total_after(Sample sample) {
  Nanoseconds visible = 0;
  Nanoseconds claimed = 0;
  for (const auto& [process, times] : sample) {
    visible += times.own + times.children;
    const auto before = last_.find(process);
    claimed += times.children - (before != last_.end() ? before->second.children : 0);
  }
  Nanoseconds departed = 0;
  for (const auto& [process, times] : last_) {
    if (!sample.contains(process)) departed += times.own + times.children;
  }
  last_ = std::move(sample);

  // A `children` counter lags by up to one sample, and by two clock ticks of rounding. What is
  // still unclaimed beyond that never will be, and must not cancel against later children.
  constexpr Nanoseconds kRounding = 20 * kMillisecond;
  unclaimed_ = std::max<Nanoseconds>(0, unclaimed_ + departed - claimed);
  const Nanoseconds overdue = std::max<Nanoseconds>(0, unclaimed_ - departed - kRounding);
  unclaimed_ -= overdue;
  unwaited_ += overdue;
  return visible + unclaimed_ + unwaited_;
}

}  // namespace sbx
