// Gets a delegated cgroup from systemd.
//
// These are two fixed D-Bus calls, on the socket that systemctl uses. libsystemd cannot be linked
// statically, and starting systemd's own client would add to the start-up of every job.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/clock.hpp"

namespace sbx {

constexpr Nanoseconds kSystemdPatience = 5 * kSecond;

// The socket of the caller's manager, if one runs: the system's for root, else the user's.
std::optional<std::string> systemd_socket();

// Whether the unit that this process runs in, at `cgroup`, has Delegate= set.
bool own_unit_is_delegated(const std::string& socket, const std::string& cgroup,
                           Nanoseconds deadline);

// Returns once systemd is done with the request, whether or not `member` got there: check that.
// The scope ends by itself when its last process does.
void start_systemd_scope(const std::string& socket, const std::string& unit, pid_t member,
                         Nanoseconds deadline);

}  // namespace sbx
