// Ending an attempt's record: by its own launcher, or by another once that launcher is gone.
#pragma once

#include <string>
#include <vector>

#include "state/audit.hpp"
#include "state/journal.hpp"

namespace sbx {

// Frees the slot. The audit log must hold the attempt's last record by then.
void release_attempt(const StateDirectory& state, Journal& journal);

// Keeps the slot held until `reconcile` finds the proof that is missing now.
void quarantine_attempt(const StateDirectory& state, Journal& journal, const std::string& reason,
                        AuditFields fields);

// Removes the cgroups and temporaries that a journal names, and then looks for each. Returns what
// is still there, or "". The kernel refuses to remove a cgroup that holds a process.
std::string remove_resources(const std::string& attempt_id, const JournalContent& content);

struct Recovery {
  enum class Result { kClosed, kStillStopping, kQuarantined };
  std::string attempt_id;
  Result result;
  std::string reason;
  std::vector<std::string> notices;  // what was done in the user's directories
};

// For a journal that is damaged or of a later version: the cause, and the way out.
std::string why_unusable(const Journal& journal, const JournalContent& content);

enum class Sweep { kAll, kSlotHolders };

// What every run does first: closes abandoned attempts whose resources are provably gone, and
// quarantines those whose resources will not go.
std::vector<Recovery> sweep_abandoned(const StateDirectory& state, Sweep which);

// The same with patience, and for quarantined attempts too. Those in `discarded` are closed
// without the proof, if it cannot be had.
std::vector<Recovery> reconcile(const StateDirectory& state,
                                const std::vector<std::string>& discarded);

// Tells a journal how its delivery ended. If that fails the audit log says "unknown", which is
// true too, so these never throw. The second is for an attempt that may not be of `state`.
void note_verdict(Journal& journal, bool delivered);
void note_verdict(const StateDirectory& state, const std::string& attempt_id, bool delivered);

// Settles a delivery to `destination` that was cut off, whatever its state directory, and returns
// what to tell the user. It never throws: a delivery meets the same obstacle, and says so.
std::vector<std::string> settle_destination(const std::string& destination);

}  // namespace sbx
