// The order of the runs that wait for a slot. Each sleeps on a FIFO of its own in queue/, so a free
// slot wakes the run that it is due to, and not all of them.
#pragma once

#include <cstdint>
#include <string>

#include "base/fd.hpp"
#include "state/state_directory.hpp"

namespace sbx {

// A place in the queue. An empty one stands behind all others.
class Ticket {
 public:
  Ticket() = default;
  // The last place. Hold the lock on attempts/. Empty if the file system takes no FIFO.
  Ticket(const StateDirectory& state, const std::string& attempt_id, std::uint64_t slots);
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;
  Ticket(Ticket&&) = delete;
  Ticket& operator=(Ticket&& other) noexcept;
  ~Ticket();

  [[nodiscard]] const std::string& name() const { return name_; }
  // Readable once this run is called.
  [[nodiscard]] int descriptor() const { return fifo_.get(); }
  // Do this before each look at the slots, or a call may be missed.
  void answer() const;

 private:
  std::string name_;
  Fd queue_;
  Fd fifo_;
  Fd bell_;
};

struct QueuePlace {
  std::uint64_t taken = 0;  // the slots that are held, or due to waiters ahead
  std::uint64_t ahead = 0;
  bool calls_pending = false;
};

std::uint64_t slots_held(const StateDirectory& state);

// Hands out the free slots in the queue's order, each waiter by its own lifecycle.slots, and calls
// those who get one. A waiter that is dead or does not answer is passed over, and keeps its place.
QueuePlace call_waiters(const StateDirectory& state, std::uint64_t held, const Ticket& own);

// One failed open if nobody waits. It never throws, since waiters also look by themselves.
void announce_free_slot(const StateDirectory& state);

// Those that a killed waiter left.
void remove_tickets(const StateDirectory& state, const std::string& attempt_id);

}  // namespace sbx
