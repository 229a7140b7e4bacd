// Runs the ledger's checks, each in a process and a directory of its own.
#pragma once

#include <string>

#include "selftest/check_directories.hpp"
#include "selftest/ledger.hpp"

namespace sbx::selftest {

struct Verdict {
  Status status = Status::kPass;
  std::string evidence;  // a line for each step, with what it observed
  std::string cause;     // the line that decided any other status than PASS
};

// What the checks of one selftest share.
struct Suite {
  const Ledger& ledger;
  std::string backend;
  Words settings;  // KEY=VALUE, for every job; a check's own come later and win
  CheckDirectories directories;
};

// `overrides` replace the ledger's values.
Verdict run_check(Suite& suite, const Check& entry, const Values& overrides = {});

}  // namespace sbx::selftest
