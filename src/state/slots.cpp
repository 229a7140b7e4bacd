#include "state/slots.hpp"

#include <algorithm>

namespace sbx {

bool try_take_slot(const StateDirectory& state, const SlotRequest& request,
                   std::optional<Journal>& journal, Ticket& ticket) {
  const DirectoryLock lock(state.attempts());
  std::vector<JournalName> held = list_journals(state);
  const bool anyone_waits =
      std::erase_if(held, [](const JournalName& name) { return !name.holds_slot(); }) > 0;

  JournalName name{.attempt_id = request.attempt_id};
  if (held.size() < request.slots &&
      (!anyone_waits || call_waiters(state, held.size(), ticket).taken < request.slots)) {
    name.stage = JournalName::Stage::kRunning;
    name.cpus = least_used_cpus(held, request);
    ticket = {};
  }
  if (!journal) {
    journal = Journal::create(state, name, request.profile);
    if (!name.holds_slot() && request.waits)
      ticket = Ticket(state, request.attempt_id, request.slots);
  } else if (name.holds_slot()) {
    journal->rename_to(name);
  }
  return name.holds_slot();
}

CpuRange least_used_cpus(const std::vector<JournalName>& held, const SlotRequest& request) {
  const std::uint64_t total = request.available_cpus;
  std::vector<std::uint64_t> users(total);
  for (const JournalName& name : held) {
    for (std::uint64_t step = 0; step < std::min(name.cpus.count, total); ++step) {
      ++users[(name.cpus.first + step) % total];
    }
  }
  CpuRange best{.count = request.cpus};
  std::uint64_t least = UINT64_MAX;
  for (std::uint64_t shift = 0; shift < total; ++shift) {
    const std::uint64_t first = (request.preferred_cpu + shift) % total;
    std::uint64_t load = 0;
    for (std::uint64_t step = 0; step < request.cpus; ++step) load += users[(first + step) % total];
    if (load < least) {
      least = load;
      best.first = first;
    }
  }
  return best;
}

}  // namespace sbx
