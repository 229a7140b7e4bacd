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
};

// What every run does first: closes abandoned attempts whose resources are provably gone, and
// quarantines those whose resources will not go.
std::vector<Recovery> sweep_abandoned(const StateDirectory& state);

// The same with patience, and for quarantined attempts too.
std::vector<Recovery> reconcile(const StateDirectory& state);

}  // namespace sbx
