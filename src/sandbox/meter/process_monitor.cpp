// The limits' last resort, where no cgroup can be had. docs/security.md says what it cannot see.
#include <linux/kcmp.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/format.hpp"
#include "base/process/process_stat.hpp"
#include "base/text.hpp"
#include "sandbox/meter/cpu_ledger.hpp"
#include "sandbox/meter/job_processes.hpp"
#include "sandbox/meter/meter.hpp"
#include "sandbox/meter/process_memory.hpp"
#include "sandbox/root/mounts.hpp"

namespace sbx {
namespace {

constexpr Nanoseconds kBusyInterval = 4 * kMillisecond;
constexpr Nanoseconds kIdleInterval = 20 * kMillisecond;
constexpr Nanoseconds kLongestInterval = 50 * kMillisecond;
constexpr Nanoseconds kPeakInterval = 250 * kMillisecond;

struct Sampled {
  std::uint64_t pid;
  std::uint64_t parent;
  std::uint64_t memory_holder;  // the pid, or a thread if the main one has ended
  std::string status;
  Nanoseconds cpu;
};

rusage reaped_by_init() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  return usage;
}

Nanoseconds cpu_time_in(const rusage& usage) {
  return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * kSecond +
         (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
}

class ProcessMonitor : public Meter {
 public:
  // A /proc of its own, because a process can hide from one that is mounted with hidepid.
  explicit ProcessMonitor(const Limits& limits)
      : limits_(limits),
        mount_(new_filesystem("proc", {{"subset", "pid"}}, kReadOnly | MOUNT_ATTR_NOEXEC)),
        proc_(open_file(mount_.get(), ".", O_RDONLY | O_DIRECTORY)),
        tick_(kSecond / sysconf(_SC_CLK_TCK)) {}

  Reading read(std::uint64_t in_tmpfs) override {
    if (nothing_ran()) {
      reading_.next_in = kIdleInterval;
      return reading_;
    }
    const Nanoseconds started = read_clock(CLOCK_THREAD_CPUTIME_ID);
    sample_processes();
    weigh(in_tmpfs);
    const Nanoseconds cost = read_clock(CLOCK_THREAD_CPUTIME_ID) - started;
    reading_.next_in = std::clamp(25 * cost, kBusyInterval, kLongestInterval);
    return reading_;
  }

  // A job that cannot fork often gives up before the next sample, but its children still stand.
  Reading read_survivors() override {
    sample_processes();
    reading_.out_of_tasks = !processes_.empty() && reading_.tasks + 1 >= limits_.tasks;
    return reading_;
  }

  Reading read_last(std::uint64_t in_tmpfs) override {
    const rusage reaped = reaped_by_init();
    reading_.cpu = ledger_.total_after({{{1, 0}, {.children = cpu_time_in(reaped)}}});
    // A job too short to be sampled still has the kernel's figure for its largest process.
    const auto largest = 1024 * static_cast<std::uint64_t>(reaped.ru_maxrss);
    reading_.memory = std::max({reading_.memory, largest, in_tmpfs});
    return reading_;
  }

 private:
  // Nothing can fork or allocate without using CPU time, and these clocks are cheap to read.
  [[nodiscard]] bool nothing_ran() const {
    return settled_ && std::ranges::all_of(processes_, [](const Sampled& process) {
             return cpu_time_of(process.pid) == process.cpu;
           });
  }

  // When only the main thread has ended, its status shows no memory, though the others keep it.
  void read_status(Sampled& process) const {
    const auto holds_memory = [&](std::uint64_t thread) {
      process.memory_holder = thread;
      process.status = try_read_file(proc_.get(), formatted("{}/status", thread)).value_or("");
      return labelled_number(process.status, "RssAnon:").has_value();
    };
    if (holds_memory(process.pid)) return;
    const Fd threads = try_open(proc_.get(), formatted("{}/task", process.pid), O_RDONLY);
    if (!threads) return;
    for (const DirectoryEntry& thread : try_list_directory(threads.get())) {
      if (holds_memory(leading_number(thread.name).value_or(0))) return;
    }
  }

  void sample_processes() {
    processes_.clear();
    CpuLedger::Sample times = {{{1, 0}, {.children = cpu_time_in(reaped_by_init())}}};
    std::uint64_t tasks = 0;
    const std::vector<std::uint64_t> pids = job_pids(proc_.get());
    for (const std::uint64_t pid : pids) {
      const Nanoseconds cpu = cpu_time_of(pid);
      const auto stat = read_process_stat(proc_.get(), pid);
      if (cpu < 0 || !stat) continue;
      times[{pid, stat->start_time}] = {cpu,
                                        static_cast<Nanoseconds>(stat->children_ticks) * tick_};
      tasks += stat->threads;
      processes_.push_back({.pid = pid, .parent = stat->parent, .cpu = cpu});
      read_status(processes_.back());
    }
    // A process born or gone while we looked has no clock in the list that would give it away.
    settled_ = processes_.size() == pids.size() && job_pids(proc_.get()) == pids;
    reading_.cpu = ledger_.total_after(std::move(times));
    reading_.tasks = std::min(tasks, limits_.tasks);  // a sample is not one instant
    reading_.out_of_tasks = tasks >= limits_.tasks;
  }

  [[nodiscard]] std::uint64_t census() const {
    MemoryCensus census(shared_touched_);
    for (const Sampled& process : processes_) {
      // Between vfork and exec, a child is its parent's memory.
      const bool borrowed =
          syscall(SYS_kcmp, process.memory_holder, process.parent, KCMP_VM, 0, 0) == 0;
      if (!borrowed) census.add_process(proc_.get(), process.memory_holder);
    }
    return census.total();
  }

  void follow_shared_memory() {
    std::map<std::uint64_t, std::uint64_t> resident;
    for (const Sampled& process : processes_) {
      const std::uint64_t bytes = resident[process.pid] = shared_memory_at_most(process.status);
      shared_touched_ += bytes - std::min(bytes, shared_resident_[process.pid]);
    }
    shared_resident_ = std::move(resident);
  }

  // The exact count is dear, so it is taken only when the cheap one could matter.
  void weigh(std::uint64_t in_tmpfs) {
    follow_shared_memory();
    const std::uint64_t unmapped =
        in_tmpfs + socket_memory(try_read_file(proc_.get(), "1/net/sockstat").value_or(""));
    std::uint64_t memory = unmapped + shared_touched_;
    for (const Sampled& process : processes_) memory += private_memory_at_most(process.status);
    if (memory <= reading_.memory) return;

    if (processes_.size() > 1 || shared_touched_ > 0) {
      if (memory <= limits_.memory && now() < next_peak_) return;
      next_peak_ = now() + kPeakInterval;
      memory = unmapped + census();
      // Shares shift while processes come and go, so a fatal count is taken twice.
      if (memory > limits_.memory) memory = std::min(memory, unmapped + census());
    }
    reading_.memory = std::max(reading_.memory, memory);
    reading_.out_of_memory = memory > limits_.memory;
  }

  const Limits& limits_;
  Fd mount_;
  Fd proc_;
  Nanoseconds tick_;
  CpuLedger ledger_;
  std::vector<Sampled> processes_;
  bool settled_ = false;
  std::map<std::uint64_t, std::uint64_t> shared_resident_;  // by pid
  std::uint64_t shared_touched_ = 0;
  Nanoseconds next_peak_ = 0;
  Reading reading_{.tasks = 1};
};

}  // namespace

std::unique_ptr<Meter> process_monitor(const Limits& limits) {
  return std::make_unique<ProcessMonitor>(limits);
}

}  // namespace sbx
