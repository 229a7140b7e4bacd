// Answers the calls that the job's filter denies, and counts them. None is ever let through.
#pragma once

#include <vector>

#include "protocol/denied_calls.hpp"
#include "protocol/outcome.hpp"

namespace sbx {

// Call it when `listener` polls readable. `denials` stays bounded.
void answer_denial(int listener, std::vector<Denial>& denials);

// Those that init has answered, as it does under the monitor.
void add_denials(const DeniedCalls& calls, std::vector<Denial>& denials);

}  // namespace sbx
