// Names a process so that neither pid reuse nor a reboot can be mistaken for it.
#pragma once

#include <cstdint>
#include <string>

#include "base/fd.hpp"

namespace sbx {

// Within which pids and start times mean something.
struct PidScope {
  std::string boot_id;
  std::uint64_t pid_namespace = 0;
  bool operator==(const PidScope&) const = default;
};
PidScope current_pid_scope();

struct ProcessIdentity {
  std::uint64_t pid = 0;
  std::uint64_t start_time = 0;
};
// `proc_directory` is the process's own directory in /proc.
ProcessIdentity identify(std::uint64_t pid, const std::string& proc_directory);

// A pidfd, if that very process has not ended. It must be of the current scope.
Fd find_living(const ProcessIdentity& process);

// The directory in /proc of the process behind `pidfd`, even where /proc numbers them otherwise.
std::string proc_directory_of(int pidfd);

bool send_signal(int pidfd, int signal);

}  // namespace sbx
