// The one line that ends a run. It is for people; programs read the report.
#pragma once

#include <string>

#include "cli/run/report.hpp"

namespace sbx {

std::string closing_line(const Run& run, const AttemptResult& result);

}  // namespace sbx
