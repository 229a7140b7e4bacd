// The commonest first failure: a script opens a file of the caller's that was never staged.
#pragma once

#include <string>
#include <vector>

#include "protocol/plan.hpp"

namespace sbx {

// A hint for each entry of the caller's directory that is missing from the inputs, though the
// command or a script that it names mentions it. This reads files, so ask only after a failure.
std::vector<std::string> mentioned_file_hints(const Plan& plan);

}  // namespace sbx
