// Why a run failed, and the one change that would help. All of it comes from what the kernel
// reported and what was planned, never from the job's output.
#pragma once

#include <string>
#include <vector>

#include "cli/run/report.hpp"

namespace sbx {

// Such as "limits.memory (256 MiB)".
std::string limit_with_value(Limit limit, const Limits& limits);

// Such as "--set limits.memory=512MiB".
std::string setting_that_raises(Limit limit, const Limits& limits);

// The lines before the closing one. None for a run that succeeded.
std::vector<std::string> explain(const Run& run);

}  // namespace sbx
