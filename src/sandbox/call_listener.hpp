// Answers the calls that the job's filter hands over, where the monitor needs to know of some.
#pragma once

#include <vector>

#include "protocol/denied_calls.hpp"
#include "sandbox/meter/meter.hpp"

namespace sbx {

// Call it when `listener` polls readable. The meter decides the calls whose numbers are in
// `metered`. Any other is refused, and counted in `denied`.
void answer_call(int listener, const std::vector<int>& metered, Meter& meter, DeniedCalls& denied);

}  // namespace sbx
