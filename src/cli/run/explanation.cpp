#include "cli/run/explanation.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "launcher/lifecycle.hpp"
#include "policy/plan/mentioned_files.hpp"

namespace sbx {
namespace {

struct LimitValue {
  enum class Unit { kCount, kBytes, kTime };
  std::uint64_t amount;
  Unit unit;
};

LimitValue value_of_limit(Limit limit, const Limits& limits) {
  using enum LimitValue::Unit;
  const auto time = [](Nanoseconds span) {
    return LimitValue{static_cast<std::uint64_t>(span), kTime};
  };
  switch (limit) {
    case Limit::kNone:
    case Limit::kWall:
      return time(limits.wall);
    case Limit::kCpuTime:
      return time(limits.cpu_time);
    case Limit::kProcessCpuTime:
      return time(limits.process_cpu_time);
    case Limit::kMemory:
      return {limits.memory, kBytes};
    case Limit::kTasks:
      return {limits.tasks, kCount};
    case Limit::kFileSize:
      return {limits.file_size, kBytes};
    case Limit::kScratch:
      return {limits.scratch, kBytes};
    case Limit::kScratchInodes:
      return {limits.scratch_inodes, kCount};
    case Limit::kOut:
      return {limits.out, kBytes};
    case Limit::kOutInodes:
      return {limits.out_inodes, kCount};
    case Limit::kStdout:
      return {limits.stdout_bytes, kBytes};
    case Limit::kStderr:
      return {limits.stderr_bytes, kBytes};
  }
  return {};
}

// These make calls fail, and the job's own error seldom says which limit it met.
void explain_limits(const Run& run, std::vector<std::string>& lines) {
  const Limits& limits = run.planned->plan.limits;
  for (const auto& [limit, what] :
       {std::pair{Limit::kTasks, "the job had all the processes and threads"},
        {Limit::kFileSize, "a file had all the bytes"},
        {Limit::kScratch, "/scratch, /tmp and /dev/shm had all the bytes"},
        {Limit::kScratchInodes, "/scratch, /tmp and /dev/shm had all the files"},
        {Limit::kOut, "/out had all the bytes"},
        {Limit::kOutInodes, "/out had all the files"}}) {
    if (!run.result.limits_hit.has(limit) || limit == run.result.outcome.limit) continue;
    lines.push_back(formatted("{} that {} allows; try {}", what, limit_with_value(limit, limits),
                              setting_that_raises(limit, limits)));
  }
}

void explain_denials(const Run& run, std::vector<std::string>& lines) {
  bool wanted_network = false;
  std::vector<std::string> calls;
  for (const Denial& denial : run.result.denials) {
    if (denial.detail.starts_with("AF_INET")) {
      wanted_network = true;
    } else if (denial.detail != "AF_NETLINK") {  // the C library asks that of many lookups
      calls.push_back(denial.syscall + (denial.detail.empty() ? "" : " (" + denial.detail + ")"));
    }
  }
  if (wanted_network) {
    lines.emplace_back(
        "the job tried to use the network, which is always off; fetch what it needs beforehand and "
        "pass it with --in, or packages with --bundle");
  }
  if (!calls.empty()) {
    lines.push_back(
        formatted("the job was denied {}; `sbx-exec profile seccomp` says why, and seccomp.allow "
                  "lifts what is safe",
                  join(calls, ", ")));
  }
}

void explain_rejections(const ExportVerdict& verdict, std::vector<std::string>& lines) {
  constexpr std::size_t kMostShown = 8;
  std::size_t shown = 0;
  for (const auto& [path, reason, detail] : verdict.rejected) {
    if (reason == "sibling_rejected" || ++shown > kMostShown) continue;
    lines.push_back(formatted("rejected {} ({}){}{}", escaped(path), reason,
                              detail.empty() ? "" : ": ", detail));
  }
  if (shown > kMostShown)
    lines.push_back(formatted("{} more are in the --report", shown - kMostShown));
}

}  // namespace

std::string limit_with_value(Limit limit, const Limits& limits) {
  const auto [amount, unit] = value_of_limit(limit, limits);
  return formatted("limits.{} ({})", key_of(limit),
                   unit == LimitValue::Unit::kTime
                       ? format_duration(static_cast<Nanoseconds>(amount))
                   : unit == LimitValue::Unit::kBytes ? format_size(amount)
                                                      : std::to_string(amount));
}

std::string setting_that_raises(Limit limit, const Limits& limits) {
  const auto [amount, unit] = value_of_limit(limit, limits);
  const std::uint64_t raised = std::max<std::uint64_t>(2 * amount, 1);
  return formatted("--set limits.{}={}", key_of(limit),
                   unit == LimitValue::Unit::kTime
                       ? exact_duration(static_cast<Nanoseconds>(raised))
                   : unit == LimitValue::Unit::kBytes ? exact_size(raised)
                                                      : std::to_string(raised));
}

std::vector<std::string> explain(const Run& run) {
  std::vector<std::string> lines;
  const Outcome& outcome = run.result.outcome;
  if (exit_code_of(outcome) == 0 || !run.result.enforcement || outcome.cancelled_by != 0)
    return lines;
  if (outcome.workload != WorkloadOutcome::kSuccess && outcome.refusal == 0) {
    explain_limits(run, lines);
    explain_denials(run, lines);
    lines.insert(lines.end(), run.planned->hints.begin(), run.planned->hints.end());
    if (lines.empty() && outcome.exit_code) lines = mentioned_file_hints(run.planned->plan);
  }
  explain_rejections(run.result.verdict, lines);
  return lines;
}

}  // namespace sbx
