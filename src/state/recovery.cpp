#include "state/recovery.hpp"

#include <csignal>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "state/slots.hpp"
#include "state/temporaries.hpp"

namespace sbx {
namespace {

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

Recovery recover(const StateDirectory& state, Journal& journal, Nanoseconds patience) {
  using enum Recovery::Result;
  const std::string id = journal.name().attempt_id;
  const bool quarantined = journal.name().stage == JournalName::Stage::kQuarantined;
  JournalContent content = journal.read();
  if (!of_this_boot(content)) content.cgroups.clear();

  Outcome outcome;
  std::string obstacle = "its journal is of a version that this sbx-exec cannot read";
  if (content.known_version) {
    outcome.stop_proved = end_processes(content, patience);
    if (!outcome.stop_proved) {
      return {id, quarantined ? kQuarantined : kStillStopping, "its processes are not proved gone"};
    }
    obstacle = remove_resources(id, content);
  }
  if (!obstacle.empty()) {
    if (!quarantined) quarantine_attempt(state, journal, obstacle, audit_fields_of(outcome));
    return {id, kQuarantined, obstacle};
  }

  if (!audit_has_closed(state, id)) {  // else the launcher died after its last record
    outcome.cleanup = CleanupOutcome::kVerified;
    AuditFields fields = audit_fields_of(outcome);
    fields.emplace_back("recovered", true);
    fields.emplace_back("cancel_requested", content.cancelled_by != 0);
    append_audit(state, id, "closed", fields, Durability::kSynced);
  }
  release_attempt(state, journal);
  return {id, kClosed};
}

std::vector<Recovery> recover_unowned(const StateDirectory& state, bool quarantined_too,
                                      Nanoseconds patience) {
  std::vector<Recovery> recoveries;
  for (const JournalName& name : list_journals(state)) {
    if (name.stage == JournalName::Stage::kQuarantined && !quarantined_too) continue;
    std::optional<Journal> journal = Journal::open(state, name);
    if (!journal || journal->owned_by_another()) continue;
    // Under this lock no journal is between being created and being owned.
    if (const DirectoryLock lock(state.attempts()); !journal->try_own()) continue;
    recoveries.push_back(recover(state, *journal, patience));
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
  ring_slot_bell(state);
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

std::vector<Recovery> sweep_abandoned(const StateDirectory& state) {
  return recover_unowned(state, false, 200 * kMillisecond);
}

std::vector<Recovery> reconcile(const StateDirectory& state) {
  return recover_unowned(state, true, 5 * kSecond);
}

}  // namespace sbx
