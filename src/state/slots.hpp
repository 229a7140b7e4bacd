// Slots, shared by all launchers of one state directory. A slot is a journal that is not waiting.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "state/journal.hpp"
#include "state/slot_queue.hpp"

namespace sbx {

struct SlotRequest {
  std::string attempt_id;
  std::string profile;
  std::uint64_t slots;
  std::uint64_t cpus;
  std::uint64_t available_cpus;
  std::uint64_t preferred_cpu;  // a position, as in CpuRange
  bool waits;
};

// Creates `journal` if it is empty. Returns whether it now holds a slot, which it does not if the
// free ones are due to runs that have waited longer. `ticket` is given up with the wait.
bool try_take_slot(const StateDirectory& state, const SlotRequest& request,
                   std::optional<Journal>& journal, Ticket& ticket);

// The range that the jobs in `held` use least; of equal ones, the first from the preferred CPU on.
CpuRange least_used_cpus(const std::vector<JournalName>& held, const SlotRequest& request);

}  // namespace sbx
