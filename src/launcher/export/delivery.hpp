// Moves accepted bytes from the sealed spool into the caller's directory.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "protocol/plan.hpp"

namespace sbx {

// For before the job runs: throws if files could not be delivered. It creates nothing.
void check_destination(const Plan& plan);

// Those that deliver() will announce if no file comes from below a wildcard. Sorted.
std::vector<std::string> likely_directories(const Plan& plan);

// Delivers every artifact, or throws and leaves the destination as it was. Before anything is
// created, `announce` gets the sorted, absolute directories that will hold temporaries.
void deliver(const Plan& plan, const std::vector<Artifact>& artifacts, int spool,
             const std::string& attempt_id,
             const std::function<void(const std::vector<std::string>&)>& announce);

}  // namespace sbx
