// How an attempt ended. The workload, the artifacts and the cleanup each have an outcome of their
// own.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "protocol/export/rules.hpp"
#include "protocol/messages.hpp"

namespace sbx {

enum class WorkloadOutcome {
  kUnknown,
  kSuccess,
  kNonzeroExit,
  kTimeout,
  kCancelled,
  kResourceLimit,
  kStartFailure,
};

enum class CleanupOutcome { kVerified, kFailed, kQuarantined };

constexpr int kExitBusy = 120;
constexpr int kExitQuarantined = 121;
constexpr int kExitRejected = 122;
constexpr int kExitLimit = 123;
constexpr int kExitTimeout = 124;
constexpr int kExitRefused = 125;
constexpr int kExitNotExecutable = 126;
constexpr int kExitNotFound = 127;

// Of a job that did not start.
constexpr int exit_code_of(ErrorCode code) {
  if (code == ErrorCode::kBusy) return kExitBusy;
  if (code == ErrorCode::kCommandNotExecutable) return kExitNotExecutable;
  return code == ErrorCode::kCommandNotFound ? kExitNotFound : kExitRefused;
}

// As it was read back, after the job was confined.
struct Enforcement {
  Mechanism mechanism = Mechanism::kMonitor;
  bool limits_cpu_rate = false;
  Confinement confinement;
  std::string apparmor;
  unsigned host_uid = 0;
  std::vector<unsigned> host_groups;  // supplementary groups that could not be cleared
};

struct Denial {
  std::string syscall;
  std::string detail;  // from the call's number arguments; the job's memory is never read
  std::uint64_t count = 0;
};

template <typename Codec>
void members(Codec& codec, Denial& denial) {
  codec(denial.syscall, denial.detail, denial.count);
}

struct LogCount {
  std::uint64_t bytes = 0;  // passed on
  bool truncated = false;
};

struct Outcome {
  WorkloadOutcome workload = WorkloadOutcome::kUnknown;
  std::optional<int> exit_code;  // the job's own
  std::optional<int> signal;     // that the job died of
  Limit limit = Limit::kNone;
  bool stop_proved = false;
  ArtifactOutcome artifacts = ArtifactOutcome::kNotExamined;
  bool any_rejected = false;
  CleanupOutcome cleanup = CleanupOutcome::kQuarantined;
  bool delivered = false;
  int cancelled_by = 0;  // a signal
  int refusal = 0;       // the exit code for a failure of ours
};

constexpr std::string_view name_of(WorkloadOutcome outcome) {
  constexpr std::array kNames = {"UNKNOWN",   "SUCCESS",        "NONZERO_EXIT", "TIMEOUT",
                                 "CANCELLED", "RESOURCE_LIMIT", "START_FAILURE"};
  return kNames.at(static_cast<int>(outcome));
}

constexpr std::string_view name_of(ArtifactOutcome outcome) {
  constexpr std::array kNames = {"NOT_EXAMINED", "NOT_EXPORTED", "EMPTY",
                                 "REJECTED",     "PARTIAL",      "ACCEPTED"};
  return kNames.at(static_cast<int>(outcome));
}

constexpr std::string_view name_of(CleanupOutcome outcome) {
  constexpr std::array kNames = {"VERIFIED", "FAILED", "QUARANTINED"};
  return kNames.at(static_cast<int>(outcome));
}

}  // namespace sbx
