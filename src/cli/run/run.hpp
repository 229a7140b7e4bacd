// Runs one job.
#pragma once

#include <string>
#include <vector>

namespace sbx {

int run_command(const std::vector<std::string>& arguments);

}  // namespace sbx
