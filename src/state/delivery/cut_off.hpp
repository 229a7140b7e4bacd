// Finds the deliveries whose launcher died between two renames, and settles them.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "state/delivery/renames.hpp"
#include "state/delivery/turn.hpp"

namespace sbx {

// Settles the list at `path` if it is still that attempt's once its turn has come. Hold no Turn.
void settle_cut_off(const std::string& path, const std::string& attempt_id, const Pause& pause,
                    const SettleListener& listener);

// The turn of `directories`, with no delivery left half done in any of them.
Turn take_settled_turn(const std::set<std::string>& directories, const Pause& pause,
                       const SettleListener& listener);

}  // namespace sbx
