// Puts the inputs into /in, and again into the working directory.
#pragma once

#include "protocol/plan.hpp"

namespace sbx {

// `staged` holds the files' bytes in the plan's order, and is emptied on the way. Call it in the
// job's root, whose paths the shared ones are taken from.
void plant_inputs(const SandboxPlan& plan, int staged, int in, int out);

// Dates /out, so that whatever the job then does to it, or to a planted output, shows in a time.
void mark_planting(const SandboxPlan& plan, int out);

}  // namespace sbx
