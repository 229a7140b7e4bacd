// How an attempt ended. The workload, the artifacts and the cleanup each have an outcome of their
// own.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "protocol/export_rules.hpp"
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
