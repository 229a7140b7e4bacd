// Tries each facility of the host for real, in a child that ends at once and with the code that a
// run uses. One that is missing does not keep the others from being tried.
#pragma once

#include <string>
#include <vector>

#include "protocol/plan.hpp"

namespace sbx {

struct Finding {
  enum class Need {
    kEveryRun,
    kStrictRun,
    kNoRun,  // something else does its work
  };
  std::string facility;
  Need need;
  bool works = false;
  std::string detail;
  std::string fix;  // for one that does not work
};

std::vector<Finding> probe_host(const SyscallFilters& filters);

}  // namespace sbx
