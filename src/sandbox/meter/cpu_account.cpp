#include "sandbox/meter/cpu_account.hpp"

#include <algorithm>
#include <csignal>
#include <utility>

#include "base/files.hpp"
#include "base/process/process_stat.hpp"
#include "base/text.hpp"
#include "sandbox/meter/tracer.hpp"

namespace sbx {
namespace {

constexpr Nanoseconds kTolerableDoubt = 200 * kMillisecond;
// A job that is never seen to neglect a child most likely does not, and gets this part of its
// limit.
constexpr Nanoseconds kBenefitOfDoubt = 5;

}  // namespace

CpuAccount::CpuAccount(const Limits& limits, int proc, Fd last_pid)
    : limits_(limits), proc_(proc), last_pid_(std::move(last_pid)), sampled_at_(now()) {}

Nanoseconds CpuAccount::total_after(const std::vector<SampledProcess>& processes,
                                    Nanoseconds reaped) {
  const Nanoseconds tick = kSecond / sysconf(_SC_CLK_TCK);
  CpuLedger::Sample sample = {{{1, 0}, {.children = reaped}}};
  for (const SampledProcess& process : processes) {
    sample[{process.pid, process.stat.start_time}] = {
        process.cpu, static_cast<Nanoseconds>(process.stat.children_ticks) * tick};
  }
  const Nanoseconds before = std::exchange(sampled_, ledger_.total_after(sample));
  const Nanoseconds since = std::exchange(sampled_at_, now());

  if (traced_) {
    for (const auto& [process, times] : sample) add_traced(process, times.own);
    std::erase_if(counted_, [&](const auto& entry) { return !sample.contains(entry.first); });
  } else {
    if (tasks_have_gone(processes)) {
      const Nanoseconds possible = (sampled_at_ - since) * static_cast<Nanoseconds>(limits_.cpus);
      doubt_ += std::max<Nanoseconds>(0, possible - (sampled_ - before));
    }
    neglects_children_ = neglects_children_ || sees_neglect(processes);
    const Nanoseconds benefit = neglects_children_ ? 0 : limits_.cpu_time / kBenefitOfDoubt;
    if (doubt_ < std::max(kTolerableDoubt, benefit)) return sampled_;
    traced_ = sampled_;
    for (const auto& [process, times] : sample) counted_[process] = times.own;
  }
  trace_all();
  return std::max(sampled_, *traced_);  // the samples still count where tracing is forbidden
}

void CpuAccount::note_end(std::uint64_t pid) {
  const Nanoseconds own = traced_ ? cpu_time_of(pid) : -1;  // a thread has no such clock
  if (own < 0) return;
  if (const auto stat = read_process_stat(proc_, pid)) add_traced({pid, stat->start_time}, own);
}

// Since the last sample. Pids are given out in order, so this tells of tasks that no sample saw.
bool CpuAccount::tasks_have_gone(const std::vector<SampledProcess>& processes) {
  std::optional<std::uint64_t> gone = leading_number(try_reread(last_pid_.get()).value_or(""));
  if (!gone) return true;
  for (const SampledProcess& process : processes) *gone -= process.stat.threads;
  return std::exchange(tasks_gone_, gone).value_or(1) != gone;  // init is the one
}

// SA_NOCLDWAIT cannot be read. But waiting for a child adds its page faults to its parent's count.
bool CpuAccount::sees_neglect(const std::vector<SampledProcess>& processes) {
  std::map<std::uint64_t, const ProcessStat*> living;
  for (const SampledProcess& process : processes) living[process.pid] = &process.stat;
  for (const auto& [pid, child] : std::exchange(children_, {})) {
    if (living.contains(pid)) continue;
    const auto parent = read_process_stat(proc_, child.parent);  // now, after the child has gone
    if (parent && parent->state != 'Z' &&
        parent->children_faults == child.parents_children_faults) {
      return true;
    }
  }
  for (const auto& [pid, stat] : living) {
    const auto parent = living.find(stat->parent);
    if (parent == living.end() || stat->state == 'X') continue;  // X: it is being waited for
    if ((parent->second->ignored_signals >> (SIGCHLD - 1U) & 1U) != 0) return true;
    if (stat->faults > 0) children_[pid] = {stat->parent, parent->second->children_faults};
  }
  return false;
}

void CpuAccount::add_traced(const CpuLedger::Process& process, Nanoseconds own) {
  traced_ = traced_.value_or(0) + own - std::exchange(counted_[process], own);
}

// A fork that is under way yields a child that is not traced, so this is repeated with each sample.
void CpuAccount::trace_all() const {
  constexpr int kMostRounds = 16;
  bool found = true;
  for (int round = 0; found && round < kMostRounds; ++round) {
    found = false;
    for (const std::uint64_t pid : job_pids(proc_)) found |= trace_process(proc_, pid);
  }
}

}  // namespace sbx
