// The checks of ledger.toml, which is embedded in the binary.
#pragma once

#include <string>
#include <vector>

#include "selftest/step.hpp"

namespace sbx::selftest {

struct Check {
  std::string id;
  std::string name;
  std::string control;
  std::string cannot_establish;
  std::string not_applicable;  // the reason, if it never applies
  std::string needs;           // what the host lacks, if the check is skipped
  Words backends;
  bool private_network = false;
  std::vector<Step> script;
};

struct Ledger {
  Values values;
  std::vector<Step> before_each;
  std::vector<Step> after_each;
  Check survey;  // gathers evidence about the host
  std::vector<Check> checks;
};

Ledger load_ledger();

// In the ledger's order; all of them if `ids` is empty. "S6" names S6a to S6f, but "S1" not S10.
std::vector<const Check*> select_checks(const Ledger& ledger, const Words& ids);

}  // namespace sbx::selftest
