#include "launcher/slot_wait.hpp"

#include <algorithm>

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

}  // namespace

bool wait_for_slot(AttemptContext& context, const std::string& profile_name, const Alert& alert) {
  constexpr Nanoseconds kRecheck = 500 * kMillisecond;  // a launcher that was killed rings no bell
  const StateDirectory& state = *context.state;
  const Budgets& budgets = context.plan.budgets;
  const CallerCpus cpus;
  const Deadline patience{now() + budgets.max_wait, "max_wait", budgets.max_wait};
  for (Fd bell;; bell = open_slot_bell(state)) {
    for (const Recovery& recovery : sweep_abandoned(state)) {
      if (recovery.result == Recovery::Result::kQuarantined)
        alert(recovery.attempt_id, recovery.reason);
    }
    const bool is_first_try = !context.journal;
    if (try_take_slot(state,
                      {context.result.attempt_id, profile_name, budgets.slots,
                       context.plan.limits.cpus, cpus.count(), cpus.current()},
                      context.journal)) {
      return true;
    }
    if (budgets.when_busy == Budgets::WhenBusy::kRefuse || now() >= patience.at) {
      context.note_not_started(busy_failure(why_busy(state, budgets.slots), budgets, patience));
      return false;
    }
    if (is_first_try) {
      context.console.say("waiting: " + why_busy(state, budgets.slots));
    } else {
      PollSet polls = context.polls();
      polls.on_readable(bell.get(), [] {});
      polls.wait(std::min(now() + kRecheck, patience.at));
    }
    if (context.look_for_cancellation() != 0) return false;
  }
}

}  // namespace sbx
