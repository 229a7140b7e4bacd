// Slots, shared by all launchers of one state directory. A slot is a journal that is not waiting.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "state/journal.hpp"

namespace sbx {

struct SlotRequest {
  std::string attempt_id;
  std::string profile;
  std::uint64_t slots;
  std::uint64_t cpus;
  std::uint64_t available_cpus;
  std::uint64_t preferred_cpu;  // a position, as in CpuRange
};

// Creates `journal` if it is empty. Returns whether it now holds a slot.
bool try_take_slot(const StateDirectory& state, const SlotRequest& request,
                   std::optional<Journal>& journal);

// The range that the jobs in `held` use least; of equal ones, the first from the preferred CPU on.
CpuRange least_used_cpus(const std::vector<JournalName>& held, const SlotRequest& request);

// Becomes readable when a slot is next released. Open it before trying, or a release may be missed.
Fd open_slot_bell(const StateDirectory& state);
void ring_slot_bell(const StateDirectory& state);

}  // namespace sbx
