#include "state/recovery.hpp"

#include <algorithm>
#include <csignal>
#include <functional>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "state/delivery/cut_off.hpp"
#include "state/slot_queue.hpp"
#include "state/temporaries.hpp"

namespace sbx {
namespace {

constexpr Nanoseconds kSweepPatience = 200 * kMillisecond;

bool of_this_boot(const JournalContent& content) {
  return content.scope.boot_id == current_pid_scope().boot_id;
}

// Each is PID 1 of a namespace, and the kernel ends that only after all the others in it.
bool end_processes(const JournalContent& content, Nanoseconds patience) {
  if (content.processes.empty() || !of_this_boot(content)) return true;
  // Another container's pids mean nothing here. Its init dies with its launcher, and by the
  // attempt's deadline it would have ended the job in any case.
  if (content.scope != current_pid_scope()) return now() > content.deadline;
  const Nanoseconds deadline = now() + patience;
  bool ended = true;
  for (const ProcessIdentity& process : content.processes) {
    const Fd living = find_living(process);
    if (!living) continue;
    send_signal(living.get(), SIGKILL);
    ended = wait_readable(living.get(), deadline) && ended;
  }
  return ended;
}

// A power cut may have taken the journal's last lines, but not those that name temporaries.
Delivered delivered_by(const JournalContent& content, AuditStage stage) {
  if (content.delivered == true) return true;
  if (!content.usable()) return std::nullopt;
  if (content.temporary_directories.empty() && stage != AuditStage::kDelivering) return false;
  if (!of_this_boot(content)) return std::nullopt;
  if (content.tells_of_delivery) return content.delivered;
  return stage == AuditStage::kStarted ? Delivered(false) : std::nullopt;
}

class Recoverer {
 public:
  Recoverer(const StateDirectory& state, Journal& journal, Nanoseconds patience)
      : state_(state),
        journal_(journal),
        patience_(patience),
        content_(journal.read()),
        stage_(audit_stage_of(state, id_)),
        delivered_(delivered_by(content_, stage_)) {
    if (!of_this_boot(content_)) content_.cgroups.clear();
  }

  Recovery run(bool discard) && {
    if (journal_.name().stage == JournalName::Stage::kWaiting) remove_tickets(state_, id_);
    clear_up();
    if (recovery_.result == kClosed || discard) {
      close();
    } else if (journal_.name().stage == JournalName::Stage::kQuarantined) {
      recovery_.result = kQuarantined;
    } else if (recovery_.result == kQuarantined) {
      quarantine();
    }
    return std::move(recovery_);
  }

 private:
  using enum Recovery::Result;

  void stop_at(Recovery::Result result, std::string reason) {
    recovery_.result = result;
    recovery_.reason = std::move(reason);
  }

  // Of a damaged journal, the lines before the damage are acted on, but they prove nothing.
  void clear_up() {
    if (!content_.known_version) return stop_at(kQuarantined, why_unusable(journal_, content_));
    if (!end_processes(content_, patience_) && content_.usable())
      return stop_at(kStillStopping, "its processes are not proved gone");
    outcome_.stop_proved = content_.usable();
    // A lost line may have told that they are the user's earlier files.
    if (!content_.usable()) content_.temporary_directories.clear();
    if (may_be_half_delivered() && !settle_delivery()) return;
    if (std::string left = remove_resources(id_, content_); !left.empty())
      stop_at(kQuarantined, std::move(left));
    if (!content_.usable()) stop_at(kQuarantined, why_unusable(journal_, content_));
  }

  // The first release stored no list, so its deliveries cannot be settled, only kept from loss.
  [[nodiscard]] bool may_be_half_delivered() const {
    if (content_.tells_of_delivery) return !content_.delivery_list.empty();
    return !delivered_ &&
           temporaries_straddle(content_.temporary_directories, id_, content_.last_written);
  }

  bool settle_delivery() try {
    const auto on_verdict = [this](const std::string& /*attempt_id*/, bool delivered) {
      if (delivered_ == true) return;
      delivered_ = delivered;
      note_verdict(journal_, delivered);
    };
    const auto say = [this](const std::string& line) { recovery_.notices.push_back(line); };
    settle_cut_off(content_.delivery_list, id_, pause_for_at_most(patience_), {on_verdict, say});
    // Another run may have settled it meanwhile.
    if (!delivered_) delivered_ = delivered_by(journal_.read(), stage_);
    if (delivered_) return true;

    // Temporaries that have outlived their list: nothing says which are earlier files.
    std::vector<std::string> kept;
    for (const std::string& directory : content_.temporary_directories) {
      if (!keep_temporaries(directory, id_, kept))
        fail("a temporary file is still in {}", escaped(directory));
    }
    for (const std::string& path : kept)
      say(formatted("a file of a delivery that was cut off is kept as {}", escaped(path)));
    return true;
  } catch (const Failure& failure) {
    if (failure.code() == ErrorCode::kBusy) {
      stop_at(kStillStopping, failure.what());
      return false;
    }
    // The reason goes into the audit log, which holds no name that a job chose.
    recovery_.notices.emplace_back(failure.what());
    stop_at(kQuarantined,
            "its delivery is half done; `sbx-exec reconcile` says what is in the way");
    return false;
  }

  [[nodiscard]] AuditFields fields() const {
    AuditFields all = audit_fields_of(outcome_);
    std::ranges::find(all, "delivered", &AuditFields::value_type::first)->second =
        delivered_ ? AuditValue(*delivered_) : AuditValue(nullptr);
    return all;
  }

  void quarantine() {
    if (content_.damage.empty())
      return quarantine_attempt(state_, journal_, recovery_.reason, fields());
    // It may take no line, or even no new name, and that must not stop the run that found it.
    try {
      const DirectoryLock lock(state_.attempts());
      journal_.rename_to({id_, JournalName::Stage::kQuarantined});
    } catch (const Failure&) {
      recovery_.result = kStillStopping;
      return;
    }
    AuditFields all = fields();
    all.emplace_back("reason", recovery_.reason);
    append_audit(state_, id_, "quarantined", all, Durability::kSynced);
  }

  void close() {
    const bool proved = recovery_.result == kClosed;
    if (stage_ != AuditStage::kClosed) {  // else the launcher died after its last record
      outcome_.cleanup = proved ? CleanupOutcome::kVerified : CleanupOutcome::kFailed;
      AuditFields all = fields();
      all.emplace_back("recovered", true);
      all.emplace_back("cancel_requested", content_.cancelled_by != 0);
      if (!proved) all.emplace_back("discarded", true);
      append_audit(state_, id_, "closed", all, Durability::kSynced);
    }
    if (!proved) journal_.discard();
    release_attempt(state_, journal_);
    stop_at(kClosed, "");
  }

  const StateDirectory& state_;
  Journal& journal_;
  Nanoseconds patience_;
  std::string id_ = journal_.name().attempt_id;
  JournalContent content_;
  AuditStage stage_;
  Delivered delivered_;
  Outcome outcome_;
  Recovery recovery_{id_, kClosed};
};

std::vector<Recovery> recover_unowned(const StateDirectory& state,
                                      const std::function<bool(JournalName::Stage)>& chosen,
                                      Nanoseconds patience,
                                      const std::vector<std::string>& discarded = {}) {
  std::vector<Recovery> recoveries;
  for (const JournalName& name : list_journals(state)) {
    if (!chosen(name.stage)) continue;
    std::optional<Journal> journal = Journal::open(state, name);
    if (!journal || journal->owned_by_another()) continue;
    // Under this lock no journal is between being created and being owned.
    if (const DirectoryLock lock(state.attempts()); !journal->try_own()) continue;
    const bool discard = std::ranges::count(discarded, name.attempt_id) > 0;
    recoveries.push_back(Recoverer(state, *journal, patience).run(discard));
  }
  return recoveries;
}

std::string remove_resources_once(const std::string& attempt_id, const JournalContent& content) {
  std::string left;
  for (auto cgroup = content.cgroups.rbegin(); cgroup != content.cgroups.rend(); ++cgroup) {
    // Whatever a journal says, only a directory that bears the attempt's name is removed.
    if (cgroup->find("/sbx-" + attempt_id) != std::string::npos) rmdir(cgroup->c_str());
    if (try_status(AT_FDCWD, *cgroup) || errno != ENOENT) {
      left = formatted("the cgroup {} is still there", escaped(*cgroup));
    }
  }
  for (const std::string& directory : content.temporary_directories) {
    if (!remove_temporaries(directory, attempt_id)) {
      left = formatted("a temporary file is still in {}", escaped(directory));
    }
  }
  return left;
}

}  // namespace

void release_attempt(const StateDirectory& state, Journal& journal) {
  journal.remove();
  announce_free_slot(state);
}

void quarantine_attempt(const StateDirectory& state, Journal& journal, const std::string& reason,
                        AuditFields fields) {
  // The rename comes first: it is what holds the slot, and it works on a full disk.
  {
    const DirectoryLock lock(state.attempts());
    journal.rename_to({journal.name().attempt_id, JournalName::Stage::kQuarantined});
  }
  journal.note_quarantine(reason);
  journal.sync();
  fields.emplace_back("reason", reason);
  append_audit(state, journal.name().attempt_id, "quarantined", fields, Durability::kSynced);
}

std::string remove_resources(const std::string& attempt_id, const JournalContent& content) {
  std::string left = remove_resources_once(attempt_id, content);
  for (const int pause : {5, 50, 500}) {
    if (left.empty()) break;
    sleep_for(pause * kMillisecond);
    left = remove_resources_once(attempt_id, content);
  }
  return left;
}

std::string why_unusable(const Journal& journal, const JournalContent& content) {
  const std::string way_out =
      formatted("`sbx-exec reconcile --discard {}` gives it up", journal.name().attempt_id);
  if (content.known_version)
    return formatted("its journal is damaged ({}); {}", content.damage, way_out);
  return "its journal is of a version that this sbx-exec cannot read; use that version, or " +
         way_out;
}

std::vector<Recovery> sweep_abandoned(const StateDirectory& state, Sweep which) {
  const auto chosen = [which](JournalName::Stage stage) {
    return stage == JournalName::Stage::kRunning ||
           (stage == JournalName::Stage::kWaiting && which == Sweep::kAll);
  };
  return recover_unowned(state, chosen, kSweepPatience);
}

std::vector<Recovery> reconcile(const StateDirectory& state,
                                const std::vector<std::string>& discarded) {
  for (const std::string& id : discarded) {
    const std::vector<JournalName> names = list_journals(state);
    const auto name = std::ranges::find(names, id, &JournalName::attempt_id);
    const auto journal = name == names.end() ? std::nullopt : Journal::open(state, *name);
    if (!journal || journal->owned_by_another()) {
      fail(ErrorCode::kUsage,
           "no abandoned or quarantined attempt has the id `{}`; `sbx-exec status` lists them",
           escaped(id));
    }
  }
  return recover_unowned(
      state, [](JournalName::Stage /*any*/) { return true; }, 5 * kSecond, discarded);
}

void note_verdict(Journal& journal, bool delivered) try {
  journal.note_delivered(delivered);
} catch (const Failure&) {  // NOLINT(bugprone-empty-catch): see the header
}

void note_verdict(const StateDirectory& state, const std::string& attempt_id, bool delivered) try {
  for (const JournalName& name : list_journals(state)) {
    if (name.attempt_id != attempt_id) continue;
    if (auto journal = Journal::open(state, name)) note_verdict(*journal, delivered);
  }
} catch (const Failure&) {  // NOLINT(bugprone-empty-catch): see the header
}

std::vector<std::string> settle_destination(const std::string& destination) {
  std::vector<std::string> notices;
  if (!try_status(AT_FDCWD, delivery_list_path(destination), AT_SYMLINK_NOFOLLOW)) return notices;
  try {
    const StateDirectory state;
    const auto real = try_real_path(destination);
    const auto list = real ? load_delivery_list(delivery_list_path(*real)) : std::nullopt;
    if (!list) return notices;
    settle_cut_off(list->stored_at, list->attempt_id, pause_for_at_most(kSweepPatience),
                   {[&](const std::string& id, bool it) { note_verdict(state, id, it); },
                    [&](const std::string& line) { notices.push_back(line); }});
  } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): see the header
  }
  return notices;
}

}  // namespace sbx
