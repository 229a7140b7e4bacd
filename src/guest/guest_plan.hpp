// From the host's order to a plan for this guest.
#pragma once

#include "policy/plan/planner.hpp"
#include "protocol/vm/job_order.hpp"

namespace sbx::vm {

// Copies the shared trees out of `volume`, and finds COMMAND in the image as a host would.
Planned plan_in_guest(const JobOrder& order, int volume);

}  // namespace sbx::vm
