#include "state/slot_queue.hpp"

#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "state/journal.hpp"

namespace sbx {
namespace {

constexpr const char* kQueue = "queue";
// Every waiter holds this FIFO open, so opening it to write shows whether there is one. That also
// wakes the waiters of the first release, which have no tickets.
constexpr const char* kSlotBell = "slot-bell";
constexpr Nanoseconds kTimeToAnswer = 2 * kSecond;

Fd try_open_queue(const StateDirectory& state) {
  return try_open(state.get(), kQueue, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
}

// NUMBER.SLOTS.ATTEMPT, in their order.
std::vector<DirectoryEntry> tickets_in(const Fd& queue) {
  std::vector<DirectoryEntry> tickets;
  if (queue) tickets = try_list_directory(queue.get());
  std::erase_if(tickets, [](const DirectoryEntry& it) { return !leading_number(it.name); });
  return tickets;
}

std::uint64_t slots_on(std::string_view ticket) {
  return leading_number(ticket.substr(ticket.find('.') + 1)).value_or(0);
}

enum class CallResult { kDead, kCalled, kSilent };

// A call is a byte in the FIFO, and the FIFO's mtime says since when that has lain unread.
CallResult call_waiter(const Fd& queue, const std::string& ticket) {
  const Fd fifo = try_open(queue.get(), ticket, O_WRONLY | O_NONBLOCK | O_NOFOLLOW);
  int unread = 0;
  if (!fifo || !S_ISFIFO(status_of(fifo.get()).st_mode) || ioctl(fifo.get(), FIONREAD, &unread) < 0)
    return CallResult::kDead;
  if (unread > 0) {
    const Nanoseconds called = to_nanoseconds(status_of(fifo.get()).st_mtim);
    const bool overdue = std::abs(read_clock(CLOCK_REALTIME) - called) > kTimeToAnswer;
    return overdue ? CallResult::kSilent : CallResult::kCalled;
  }
  futimens(fifo.get(), nullptr);
  // With a reader of our own, a waiter that has just left cannot cause a SIGPIPE.
  const Fd reader = try_open(queue.get(), ticket, O_RDONLY | O_NONBLOCK | O_NOFOLLOW);
  return reader && write(fifo.get(), "", 1) == 1 ? CallResult::kCalled : CallResult::kDead;
}

}  // namespace

Ticket::Ticket(const StateDirectory& state, const std::string& attempt_id, std::uint64_t slots) {
  mkfifoat(state.get(), kSlotBell, 0600);
  bell_ = try_open(state.get(), kSlotBell, O_RDONLY | O_NONBLOCK | O_NOFOLLOW);
  mkdirat(state.get(), kQueue, 0700);
  queue_ = try_open_queue(state);
  const std::vector<DirectoryEntry> tickets = tickets_in(queue_);
  const std::uint64_t last = tickets.empty() ? 0 : leading_number(tickets.back().name).value_or(0);
  const std::string name = formatted("{:016}.{}.{}", last + 1, slots, attempt_id);
  if (mkfifoat(queue_.get(), name.c_str(), 0600) < 0) return;
  name_ = name;
  fifo_ = try_open(queue_.get(), name, O_RDWR | O_NONBLOCK);  // as a writer too, it never hangs up
}

Ticket& Ticket::operator=(Ticket&& other) noexcept {
  std::swap(name_, other.name_);
  std::swap(queue_, other.queue_);
  std::swap(fifo_, other.fifo_);
  std::swap(bell_, other.bell_);
  return *this;
}

Ticket::~Ticket() {
  if (!name_.empty()) unlinkat(queue_.get(), name_.c_str(), 0);
}

void Ticket::answer() const {
  std::array<char, 256> calls{};
  std::ignore = read(fifo_.get(), calls.data(), calls.size());
}

std::uint64_t slots_held(const StateDirectory& state) {
  return std::ranges::count_if(list_journals(state), &JournalName::holds_slot);
}

QueuePlace call_waiters(const StateDirectory& state, std::uint64_t held, const Ticket& own) {
  const Fd queue = try_open_queue(state);
  std::optional<QueuePlace> own_place;
  QueuePlace place{.taken = held};
  // While a call is open, the next in line is woken too, to step in if it is not answered. Each
  // silent waiter adds another, so that many suspended ones are found out in few rounds.
  std::uint64_t standbys = 1;
  for (const DirectoryEntry& ticket : tickets_in(queue)) {
    const bool is_due = place.taken < slots_on(ticket.name);
    if (ticket.name == own.name()) {
      own_place = place;
      if (is_due) {
        ++place.taken;
      } else if (standbys > 0) {
        --standbys;
      }
    } else if (is_due) {
      const CallResult result = call_waiter(queue, ticket.name);
      if (result == CallResult::kSilent) ++standbys;
      if (result != CallResult::kCalled) continue;
      ++place.taken;
      place.calls_pending = true;
    } else if (place.calls_pending && standbys > 0) {
      // Never one ahead of us, or the two would keep waking each other.
      const bool is_ahead = !own.name().empty() && !own_place;
      if (is_ahead || call_waiter(queue, ticket.name) == CallResult::kCalled) --standbys;
    }
    ++place.ahead;
  }
  return own_place.value_or(place);
}

void announce_free_slot(const StateDirectory& state) try {
  if (try_open(state.get(), kSlotBell, O_WRONLY | O_NONBLOCK | O_NOFOLLOW))
    call_waiters(state, slots_held(state), {});
} catch (const Failure&) {  // NOLINT(bugprone-empty-catch): see the header
}

void remove_tickets(const StateDirectory& state, const std::string& attempt_id) {
  const Fd queue = try_open_queue(state);
  for (const DirectoryEntry& ticket : tickets_in(queue)) {
    if (ticket.name.ends_with("." + attempt_id)) unlinkat(queue.get(), ticket.name.c_str(), 0);
  }
}

}  // namespace sbx
