// Whether a run reads a file, also where the run cannot be planned.
#pragma once

#include <string>
#include <vector>

#include "policy/profile/profile.hpp"
#include "policy/protected/place.hpp"
#include "policy/request.hpp"
#include "protocol/plan.hpp"

namespace sbx {

// By --in, as an argument or as standard input.
bool is_named_as_input(const Place& place, const RunRequest& request);

// In a directory of --in, or by input.paths. Without a plan it searches, and errs towards yes.
bool is_among_inputs(const Place& file, const RunRequest& request, const InputRules& rules,
                     const Plan* plan);

// The files that starting `command` would take, or that it was meant to: itself and its #! chain.
std::vector<std::string> files_of_command(const std::string& command);

}  // namespace sbx
