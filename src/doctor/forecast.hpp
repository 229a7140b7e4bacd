// What a run would meet on this host, as far as that can be told without creating anything.
#pragma once

#include <string>

#include "protocol/plan.hpp"

namespace sbx {

// What would confine the job. Throws what an attempt would be refused with, in the same order.
std::string forecast_attempt(const Plan& plan);

}  // namespace sbx
