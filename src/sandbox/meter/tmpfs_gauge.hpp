// How full /scratch and /out are.
#pragma once

#include <cstdint>

#include "protocol/messages.hpp"
#include "sandbox/root/root.hpp"

namespace sbx {

// Returns the bytes that the job has added, and adds the limits that are reached to `hit`.
std::uint64_t gauge_tmpfs(const RootMounts& root, LimitSet& hit);

// Whether a file near the top of either has stopped at `size`. Only once the job has stopped.
bool holds_file_of_size(const RootMounts& root, std::uint64_t size);

}  // namespace sbx
