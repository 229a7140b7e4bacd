// Which of the host's ids a sandbox runs as: the caller's own, or for root an unprivileged one.
#pragma once

#include <string>
#include <vector>

#include "base/fd.hpp"

namespace sbx {

struct HostIdentity {
  unsigned uid = 0;
  unsigned gid = 0;
  bool borrowed = false;  // not the caller's
  Fd lease;               // while it is open, no other attempt on this host gets the same id
};

// `proc_directory` is that of init, in its new user namespace.
HostIdentity choose_host_identity(const std::string& proc_directory);

std::vector<unsigned> supplementary_groups();

void map_identity(const std::string& proc_directory, unsigned inside, const HostIdentity& identity);

}  // namespace sbx
