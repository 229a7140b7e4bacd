// The JSON report: sbx-report(5).
#pragma once

#include <optional>
#include <string>

#include "launcher/attempt_result.hpp"
#include "launcher/vm/machine/machine_plan.hpp"
#include "policy/plan/planner.hpp"
#include "store/pinning.hpp"

namespace sbx {

// A run as far as it got.
struct Run {
  RunRequest request;
  std::optional<Profile> profile;
  PinnedRuntime runtime;
  std::optional<Planned> planned;
  std::optional<vm::MachinePlan> machine_plan;
  AttemptResult result;
};

std::string report_text(const Run& run);

}  // namespace sbx
