// The job's /proc: its own processes, and nothing of the host.
#pragma once

#include "protocol/plan.hpp"

namespace sbx {

void add_proc(int root, const Plan& plan);

}  // namespace sbx
