// Per-process limits.
#pragma once

#include <sys/resource.h>

#include <cstdint>

#include "protocol/plan.hpp"

namespace sbx {

// Sets soft and hard limit and reads them back. A lower hard limit of the caller's stays.
void cap_resource(int resource, std::uint64_t soft, std::uint64_t hard);
inline void cap_resource(int resource, std::uint64_t limit) {
  cap_resource(resource, limit, limit);
}

// Keeps this process's memory from the host's core dump handler.
void forbid_core_dumps(int host_proc);

// The whole seconds after which the kernel sends SIGXCPU. It kills one second later.
inline std::uint64_t cpu_seconds(Nanoseconds limit) { return (limit + kSecond - 1) / kSecond; }

// All but RLIMIT_NOFILE.
// Call it in the job's own user namespace: there, RLIMIT_NPROC counts exactly the job's tasks.
void set_job_rlimits(const Limits& limits, bool count_tasks);

}  // namespace sbx
