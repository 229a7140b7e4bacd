// The job's /proc: its own processes, and nothing of the host.
#pragma once

#include "base/fd.hpp"
#include "protocol/plan.hpp"

namespace sbx {

Fd new_proc(ProcView view);
void add_proc(int root, const SandboxPlan& plan);

}  // namespace sbx
