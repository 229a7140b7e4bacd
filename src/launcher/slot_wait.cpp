#include "launcher/slot_wait.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "launcher/cpus.hpp"
#include "state/recovery.hpp"
#include "state/slots.hpp"

namespace sbx {
namespace {

std::string why_busy(const StateDirectory& state, std::uint64_t slots) {
  const auto quarantined = std::ranges::count(
      list_journals(state), JournalName::Stage::kQuarantined, &JournalName::stage);
  return formatted(
      "no free slot (lifecycle.slots is {}{})", slots,
      quarantined == 0 ? "" : formatted("; {} quarantined, see `sbx-exec reconcile`", quarantined));
}

Failure busy_failure(const std::string& why, const Budgets& budgets, const Deadline& patience) {
  if (budgets.when_busy == Budgets::WhenBusy::kWait) {
    return {ErrorCode::kBusy, why + " in " + format_duration(budgets.max_wait), patience.fix()};
  }
  const std::string setting = "lifecycle.when_busy=wait";
  return {ErrorCode::kBusy, why, {"to wait for one, --set " + setting, setting}};
}

// A launcher that was killed calls nobody, so waiters also look by themselves. Those far back do so
// seldom, or the cost would grow with the square of their number.
Nanoseconds time_to_next_look(const QueuePlace& place) {
  constexpr std::uint64_t kSlowest = 10;
  const std::uint64_t factor = place.calls_pending ? 1 : std::min(1 + place.ahead / 4, kSlowest);
  return static_cast<Nanoseconds>(factor) * 500 * kMillisecond;
}

}  // namespace

bool wait_for_slot(AttemptContext& context, const std::string& profile_name, const Alert& alert) {
  const StateDirectory& state = *context.state;
  const Budgets& budgets = context.plan.budgets;
  const CallerCpus cpus;
  const Deadline patience{now() + budgets.max_wait, "max_wait", budgets.max_wait};
  const bool waits = budgets.when_busy == Budgets::WhenBusy::kWait;
  Ticket ticket;
  const auto sweep = [&](Sweep which) {
    for (const Recovery& recovery : sweep_abandoned(state, which)) {
      for (const std::string& notice : recovery.notices) context.console.say(notice);
      if (recovery.result != Recovery::Result::kQuarantined) continue;
      context.console.say(formatted("the abandoned attempt {} holds a slot: {}",
                                    escaped(recovery.attempt_id), escaped(recovery.reason)));
      alert(recovery.attempt_id, recovery.reason);
    }
  };
  const auto take_slot = [&] {
    return try_take_slot(state,
                         {context.result.attempt_id, profile_name, budgets.slots,
                          context.plan.limits.cpus, cpus.count(), cpus.current(), waits},
                         context.journal, ticket);
  };

  sweep(Sweep::kAll);
  if (take_slot()) return true;
  if (waits && now() < patience.at)
    context.console.say("waiting: " + why_busy(state, budgets.slots));
  while (waits) {
    if (context.look_for_cancellation() != 0) return false;
    ticket.answer();
    sweep(Sweep::kSlotHolders);
    // Without the lock, which a waiter that is suspended here would keep from everyone.
    const QueuePlace place = call_waiters(state, slots_held(state), ticket);
    if (place.taken < budgets.slots && take_slot()) return true;
    if (now() >= patience.at) break;

    bool called = false;
    PollSet polls = context.polls();
    polls.on_readable(ticket.descriptor(), [&] { called = true; });
    context.serve_until(
        polls, [&] { return called || context.cancelled_by() != 0; },
        std::min(now() + time_to_next_look(place), patience.at));
  }
  context.note_not_started(busy_failure(why_busy(state, budgets.slots), budgets, patience));
  return false;
}

}  // namespace sbx
