// One attempt, from its slot to its last record. Whatever runs a job does it through this.
#pragma once

#include "launcher/backend.hpp"

namespace sbx {

std::string new_attempt_id();

struct AttemptSetup {
  const Plan& plan;
  BackendFactory make_backend;
  std::string attempt_id = new_attempt_id();
  std::string profile_name;
  AuditFields description;  // what the audit log says of the attempt when it starts
  std::vector<std::string> alert_command;
  // Once the job runs.
  std::function<void(const AttemptResult&)> on_started = [](const AttemptResult&) {};
  // After the last record, while the journal, if there is one, can still name a temporary.
  std::function<void(AttemptResult&, Journal*)> on_closed = [](AttemptResult&, Journal*) {};
};

// Every path, errors included, ends in a result.
AttemptResult run_attempt(const AttemptSetup& setup, Console& streams,
                          const CancelSignals& signals);

}  // namespace sbx
