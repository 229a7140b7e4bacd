// Runs the ledger's checks, each in a process and a directory of its own.
#pragma once

#include <string>

#include "selftest/ledger.hpp"
#include "selftest/workspace.hpp"

namespace sbx::selftest {

struct Verdict {
  Status status = Status::kPass;
  std::string evidence;  // a line for each step, with what it observed
  std::string cause;     // the line that decided any other status than PASS
};

struct Session {
  const Ledger& ledger;
  std::string backend;
  Words settings;  // KEY=VALUE, for every job; a check's own come later and win
  Workspace workspace;
};

// `overrides` replace the ledger's values.
Verdict run_check(Session& session, const Check& entry, const Values& overrides = {});

}  // namespace sbx::selftest
