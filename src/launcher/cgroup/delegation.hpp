// Whether a version 2 cgroup is ours to divide, for a run and for sbx-serve.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace sbx {

// What counts as showing that a cgroup was delegated. Being writable does not: systemd would undo
// our changes to a cgroup that it still manages.
enum class DelegationProof {
  // The cgroup above is closed to us, or systemd says so. A run can start in any cgroup.
  kBoundaryOrSystemd,
  // systemd's mark on it, or being its owner. A service's user has no manager to ask.
  kMarkOrOwner,
};

// Dividing a cgroup moves its processes, and we move none but `ours`.
bool may_divide(const std::string& cgroup, const std::vector<pid_t>& ours, DelegationProof proof);
bool holds_only(const std::string& cgroup, const std::vector<pid_t>& ours);

// A cgroup can do so only while it holds no process itself. False unless memory and pids went.
bool try_hand_controllers_down(const std::string& cgroup);

bool may_write(const std::string& path);

}  // namespace sbx
