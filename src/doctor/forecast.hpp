// What would confine a job on this host, as far as that can be told without creating anything.
#pragma once

#include <string>

#include "protocol/plan.hpp"

namespace sbx {

std::string forecast_enforcement(const Plan& plan);

}  // namespace sbx
