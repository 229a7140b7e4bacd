#pragma once

#include "launcher/attempt_context.hpp"

namespace sbx {

using Alert = std::function<void(const std::string& attempt_id, const std::string& reason)>;

// Closes abandoned attempts, and makes this one's journal. False if it was refused or cancelled
// before it had a slot. `alert` hears of each attempt that had to be quarantined.
bool wait_for_slot(AttemptContext& context, const std::string& profile_name, const Alert& alert);

}  // namespace sbx
