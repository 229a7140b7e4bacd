// Moves accepted bytes from the sealed spool into the caller's directory.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "protocol/plan.hpp"
#include "state/delivery/renames.hpp"
#include "state/delivery/turn.hpp"

namespace sbx {

// For before the job runs: throws if files could not be delivered. It creates nothing.
void check_destination(const Plan& plan);

// Those that deliver() will announce if no file comes from below a wildcard. Sorted.
std::vector<std::string> likely_directories(const Plan& plan);

// What a delivery needs of its attempt, so that another process can take over at any point.
struct DeliveryEscort {
  // Before a list of several files is stored at that path.
  std::function<void(const std::string&)> on_list = [](const std::string&) {};
  // Before the first rename. The listener then gets the verdict, if there is one.
  std::function<void()> on_renames = [] {};
  // Also hears of the deliveries of others that had been cut off in these directories.
  SettleListener listener;
  Pause pause = pause_for_at_most(10 * kSecond);
};

// Delivers every artifact, or throws and leaves the destination as it was. Before anything is
// created, `announce` gets the sorted, absolute directories that will hold temporaries.
void deliver(const Plan& plan, const std::vector<Artifact>& artifacts, int spool,
             const std::string& attempt_id,
             const std::function<void(const std::vector<std::string>&)>& announce,
             const DeliveryEscort& escort = {});

}  // namespace sbx
