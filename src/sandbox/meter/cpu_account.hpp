// The job's CPU time, with that of children that nobody waits for.
//
// The kernel forgets such a child's time, and samples miss the end of it, or all. Tracing misses
// nothing, but slows each fork and signal. So the job is sampled while little can have been lost,
// and traced from then on.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "base/clock.hpp"
#include "base/fd.hpp"
#include "protocol/plan.hpp"
#include "sandbox/meter/cpu_ledger.hpp"
#include "sandbox/meter/job_processes.hpp"

namespace sbx {

class CpuAccount {
 public:
  // `last_pid` is /proc/sys/kernel/ns_last_pid, if the kernel has it.
  CpuAccount(const Limits& limits, int proc, Fd last_pid);

  // `reaped` is the time of init's own children. Returns the job's total.
  Nanoseconds total_after(const std::vector<SampledProcess>& processes, Nanoseconds reaped);
  // In place of a sample.
  void nothing_ran() { sampled_at_ = now(); }
  // For a task that has ended, before init reaps it.
  void note_end(std::uint64_t pid);

 private:
  struct Child {
    std::uint64_t parent;
    std::uint64_t parents_children_faults;
  };

  bool tasks_have_gone(const std::vector<SampledProcess>& processes);
  bool sees_neglect(const std::vector<SampledProcess>& processes);
  void add_traced(const CpuLedger::Process& process, Nanoseconds own);
  void trace_all() const;

  const Limits& limits_;
  int proc_;
  Fd last_pid_;
  CpuLedger ledger_;
  Nanoseconds sampled_ = 0;
  Nanoseconds sampled_at_;

  std::optional<std::uint64_t> tasks_gone_;
  Nanoseconds doubt_ = 0;  // the most that samples can have missed
  std::map<std::uint64_t, Child> children_;
  bool neglects_children_ = false;

  std::optional<Nanoseconds> traced_;                  // the total, once the job is traced
  std::map<CpuLedger::Process, Nanoseconds> counted_;  // what of each process is in it
};

}  // namespace sbx
