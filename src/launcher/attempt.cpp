#include "launcher/attempt.hpp"

#include <poll.h>
#include <sys/random.h>

#include <array>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/hooks.hpp"
#include "base/process/child.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "launcher/cpus.hpp"
#include "launcher/export/delivery.hpp"
#include "state/recovery.hpp"
#include "state/slots.hpp"

namespace sbx {
namespace {

constexpr std::array<std::string_view, 6> kStepNames = {"start",  "job",     "stop proof",
                                                        "export", "cleanup", "delivery"};

std::string why_busy(const StateDirectory& state, std::uint64_t slots) {
  std::uint64_t quarantined = 0;
  for (const JournalName& name : list_journals(state)) {
    if (name.stage == JournalName::Stage::kQuarantined) ++quarantined;
  }
  return formatted(
      "no free slot (lifecycle.slots is {}{})", slots,
      quarantined == 0 ? "" : formatted("; {} quarantined, see `sbx-exec reconcile`", quarantined));
}

}  // namespace

std::string new_attempt_id() {
  std::array<char, 8> random{};
  check(getrandom(random.data(), random.size(), GRND_INSECURE), "make an attempt id");
  return formatted("{:08x}{}", read_clock(CLOCK_REALTIME) / kSecond,
                   to_hex({random.data(), random.size()}));
}

Attempt::Attempt(AttemptSetup setup, AttemptResult& result, Console& console,
                 const CancelSignals& signals)
    : setup_(std::move(setup)),
      plan_(setup_.plan),
      result_(result),
      console_(console),
      signals_(signals),
      lifecycle_(plan_.export_rules.when) {}

void Attempt::run() {
  for (Step step = lifecycle_.next(); step != Step::kClose; step = lifecycle_.next()) {
    try {
      perform(step);
      if (lifecycle_.next() == step) fail("a step of the lifecycle came to no end");
    } catch (const std::exception& failure) {
      note_failure(failure);
    }
    result_.timeline.emplace_back(kStepNames.at(static_cast<int>(step)), now());
    cancelled();
  }
  close();
}

void Attempt::perform(Step step) {
  switch (step) {
    case Step::kStart:
      return start();
    case Step::kSupervise:
      return backend_->supervise();
    case Step::kProveStop:
      if (backend_) backend_->prove_stop();
      return lifecycle_.on({Event::Kind::kStopProved});
    case Step::kExport:
      return export_files();
    case Step::kCleanUp:
      return clean_up();
    case Step::kDeliver:
      return deliver_files();
    case Step::kClose:
      return;
  }
}

void Attempt::start() {
  check_destination(plan_);
  hooks::reach("launcher.journal");
  state_.emplace();
  if (!wait_for_slot()) return;

  context_.emplace(AttemptContext{.plan = plan_,
                                  .lifecycle = lifecycle_,
                                  .result = result_,
                                  .journal = *journal_,
                                  .console = console_,
                                  .signals = signals_,
                                  .cpus = CallerCpus().set_of(journal_->name().cpus),
                                  .hard_deadline = now() + plan_.budgets.deadline,
                                  .cancelled = [this] { return cancelled(); },
                                  .record_start = [this] { record_start(); },
                                  .prepare_delivery = [this] { prepare_delivery(); }});
  journal_->note_deadline(context_->hard_deadline);
  context_->mark("slot");
  backend_ = setup_.make_backend(*context_);
  backend_->start();
}

bool Attempt::wait_for_slot() {
  constexpr Nanoseconds kRecheck = 500 * kMillisecond;  // a launcher that was killed rings no bell
  const Budgets& budgets = plan_.budgets;
  const CallerCpus cpus;
  const Nanoseconds give_up = now() + budgets.max_wait;
  Fd bell;
  for (int round = 0;; ++round) {
    for (const Recovery& recovery : sweep_abandoned(*state_)) {
      if (recovery.result == Recovery::Result::kQuarantined)
        alert(recovery.attempt_id, recovery.reason);
    }
    if (try_take_slot(*state_,
                      {result_.attempt_id, setup_.profile_name, budgets.slots, plan_.limits.cpus,
                       cpus.count(), cpus.current()},
                      journal_)) {
      return true;
    }
    if (const bool refuse = budgets.when_busy == Budgets::WhenBusy::kRefuse;
        refuse || now() >= give_up) {
      result_.error = why_busy(*state_, budgets.slots) +
                      (refuse ? "; to wait for one, --set lifecycle.when_busy=wait"
                              : formatted(" in {}; raise lifecycle.max_wait",
                                          format_duration(budgets.max_wait)));
      lifecycle_.on({Event::Kind::kNotStarted, kExitBusy});
      return false;
    }
    if (round == 0) {
      console_.say("waiting: " + why_busy(*state_, budgets.slots));
    } else {
      std::array<pollfd, 2> watched = {{{bell.get(), POLLIN}, {signals_.descriptor(), POLLIN}}};
      const timespec timeout = to_timespec(std::min(kRecheck, give_up - now()));
      ppoll(watched.data(), watched.size(), &timeout, nullptr);
    }
    if (cancelled() != 0) return false;
    bell = open_slot_bell(*state_);
  }
}

void Attempt::record_start() {
  hooks::reach("audit.start");
  append_audit(*state_, result_.attempt_id, "started", setup_.description, Durability::kSynced);
}

void Attempt::require_time_left() const {
  if (now() <= context_->hard_deadline) return;
  fail("the attempt outlasted its {}, so nothing is delivered; raise lifecycle.deadline",
       format_duration(plan_.budgets.deadline));
}

void Attempt::export_files() {
  journal_->note_workload(name_of(lifecycle_.outcome().workload));
  require_time_left();
  backend_->export_files();
  lifecycle_.on({.kind = Event::Kind::kExported,
                 .value = static_cast<int>(result_.verdict.rejected.size()),
                 .artifacts = result_.verdict.outcome});
}

void Attempt::clean_up() {
  if (backend_) {
    backend_->release();
    hooks::reach("launcher.clean_up");
    const std::string left = remove_resources(result_.attempt_id, journal_->noted());
    if (!left.empty()) throw Failure(left);
  }
  lifecycle_.on({Event::Kind::kCleanedUp});
}

void Attempt::journal_temporaries(const std::vector<std::string>& directories) {
  if (std::ranges::includes(temporaries_on_disk_, directories)) return;
  journal_->note_temporaries(directories);
  journal_->sync();
  temporaries_on_disk_.insert(directories.begin(), directories.end());
}

void Attempt::prepare_delivery() {
  try {
    journal_temporaries(likely_directories(plan_));
  } catch (
      const Failure&) {  // NOLINT(bugprone-empty-catch): a delivery meets it again, and says so
  }
}

void Attempt::deliver_files() {
  require_time_left();
  lifecycle_.on({Event::Kind::kDeliveryBegun});
  std::vector<std::string> digests;
  for (const Artifact& artifact : result_.verdict.artifacts) digests.push_back(artifact.sha256);
  deliver(plan_, result_.verdict.artifacts, backend_->spool(), result_.attempt_id,
          [&](const std::vector<std::string>& directories) {
            journal_temporaries(directories);
            hooks::reach("audit.delivering");
            append_audit(*state_, result_.attempt_id, "delivering", {{"sha256", digests}},
                         Durability::kBuffered);
          });
  lifecycle_.on({Event::Kind::kDelivered});
}

void Attempt::close() {
  result_.outcome = lifecycle_.outcome();
  if (!journal_) return;
  const bool quarantined = result_.outcome.cleanup != CleanupOutcome::kVerified;
  try {
    hooks::reach("audit.close");
    const AuditFields fields = audit_fields_of(result_.outcome);
    if (quarantined) {
      quarantine_attempt(*state_, *journal_, result_.error, fields);
    } else {
      append_audit(*state_, result_.attempt_id, "closed", fields, Durability::kBuffered);
      closed_in_audit_ = true;
    }
  } catch (const std::exception& failure) {
    // The journal stays, so the next run finds this attempt abandoned and records that.
    note_failure(failure);
    result_.outcome = lifecycle_.outcome();
    if (quarantined) result_.outcome.cleanup = CleanupOutcome::kFailed;
  }
  if (quarantined) alert(result_.attempt_id, result_.error);
}

void Attempt::announce_temporary_in(const std::string& directory) {
  if (journal_) journal_->note_temporaries({directory});
}

void Attempt::release_slot() {
  hooks::reach("journal.remove");
  if (closed_in_audit_) release_attempt(*state_, *journal_);
}

int Attempt::cancelled() {
  const int earlier = lifecycle_.outcome().cancelled_by;
  int signal = signals_.take();
  if (earlier != 0) return earlier;
  try {
    if (signal == 0 && journal_ && journal_->changed_by_another())
      signal = journal_->read().cancelled_by;
    if (signal == 0) return 0;
    lifecycle_.on({Event::Kind::kCancelled, signal});
    if (journal_) {
      journal_->note_cancel(signal);
      journal_->sync();
    }
  } catch (const Failure& failure) {  // a full disk must not keep a job from being cancelled
    console_.say(failure.what());
  }
  return lifecycle_.outcome().cancelled_by;
}

void Attempt::note_failure(const std::exception& failure) {
  if (result_.error.find(failure.what()) == std::string::npos) {
    result_.error += formatted("{}{}", result_.error.empty() ? "" : "; then: ", failure.what());
  }
  lifecycle_.on({Event::Kind::kFailed});
}

void Attempt::alert(const std::string& attempt_id, const std::string& reason) {
  if (setup_.alert_command.empty()) return;
  const std::vector<std::string> facts = {"SBX_ATTEMPT_ID=" + attempt_id, "SBX_REASON=" + reason};
  bool sent = false;
  try {
    sent = run_host_program(setup_.alert_command, facts, -1, 10 * kSecond);
  } catch (const Failure& failure) {
    console_.say(failure.what());
  }
  if (!sent) console_.say("lifecycle.alert_command failed, so nobody was alerted");
}

}  // namespace sbx
