// Finds a program of the bundle or the image, as the job would.
#pragma once

#include <optional>
#include <string>

#include "policy/plan/command/program_search.hpp"
#include "policy/plan/job_root.hpp"

namespace sbx {

// Empty if the host is to be searched instead. With an image it never is: that is a Failure.
std::optional<FoundProgram> find_pinned_program(const std::string& name, const JobRoot& root);

}  // namespace sbx
