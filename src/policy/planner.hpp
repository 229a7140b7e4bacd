// Profile and command line -> Plan. It reads the host and changes nothing.
#pragma once

#include <string>
#include <vector>

#include "policy/pinned_trees.hpp"
#include "policy/profile.hpp"
#include "policy/program_search.hpp"
#include "policy/request.hpp"
#include "protocol/plan.hpp"

namespace sbx {

struct Planned {
  Plan plan;
  std::string executable;          // COMMAND without links, on the host or else in the store's tree
  std::string interpreter_note;    // which program was chosen, and why
  std::vector<std::string> hints;  // for a job that fails: what it may have missed, and the fix
};

// Throws a CommandFailure if COMMAND is missing or cannot be executed.
Planned make_plan(const Profile& profile, const RunRequest& request,
                  const std::string& state_directory, const PinnedTrees& pinned = {});

}  // namespace sbx
