#pragma once

#include <string>
#include <vector>

namespace sbx {

int selftest_command(const std::vector<std::string>& arguments);
// The hidden role in which selftest runs this binary as a job.
int probe_command(const std::vector<std::string>& arguments);

}  // namespace sbx
