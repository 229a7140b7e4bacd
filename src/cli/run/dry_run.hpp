// --dry-run
#pragma once

#include <string>

#include "policy/plan/planner.hpp"
#include "policy/profile/profile.hpp"

namespace sbx {

// To standard output, for people.
void print_plan(const Profile& profile, const Planned& planned,
                const std::string& enforcement_line);

}  // namespace sbx
