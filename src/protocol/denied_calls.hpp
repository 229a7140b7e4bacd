// Denied system calls by number, as init counts them for the launcher to name.
#pragma once

#include <linux/seccomp.h>
#include <sys/syscall.h>

#include <array>
#include <cstdint>

namespace sbx {

struct DeniedCall {
  int number = 0;
  unsigned detail = 0;  // a socket's family, or an ioctl's request
  std::uint64_t count = 0;
};

// Filled from the front. Further kinds are dropped.
using DeniedCalls = std::array<DeniedCall, 64>;

inline DeniedCall denied_once(const seccomp_data& call) {
  std::uint64_t detail = 0;
  if (call.nr == SYS_socket || call.nr == SYS_socketpair) detail = call.args[0];
  if (call.nr == SYS_ioctl) detail = call.args[1];
  return {call.nr, static_cast<unsigned>(detail), 1};
}

inline void tally(DeniedCalls& calls, const seccomp_data& call) {
  const DeniedCall denied = denied_once(call);
  for (DeniedCall& kind : calls) {
    if (kind.count > 0 && (kind.number != denied.number || kind.detail != denied.detail)) continue;
    kind = {denied.number, denied.detail, kind.count + 1};
    return;
  }
}

}  // namespace sbx
