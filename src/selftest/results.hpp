// What selftest prints.
#pragma once

#include <string>
#include <vector>

#include "base/clock.hpp"
#include "selftest/runner.hpp"

namespace sbx::selftest {

struct Result {
  const Check* entry;
  Verdict verdict;
  Nanoseconds duration;
};

// One check, and the cause if it did not pass. `verbose` adds all its evidence.
std::string result_as_text(const Result& result, bool verbose);
std::string summary_as_text(const std::vector<Result>& results);

// With the evidence about this host that a person needs to approve it.
std::string results_as_json(Suite& suite, const std::vector<Result>& results);

std::string checks_as_text(const std::vector<const Check*>& checks);
std::string checks_as_json(const std::vector<const Check*>& checks);

}  // namespace sbx::selftest
