// How much memory a process holds that is neither a host file nor in one of the job's tmpfs.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace sbx {

// From /proc/PID/status. Cheap, and too high where pages are shared.
std::uint64_t memory_at_most(std::string_view status);

// The process's share of each page, which takes a walk of its page tables. Empty if it is hidden.
std::optional<std::uint64_t> memory_share(int proc, std::uint64_t pid, std::string_view status);

// From /proc/PID/smaps: the share in shared mappings that no tmpfs accounts for.
std::uint64_t anonymous_shared_memory(std::string_view smaps);

}  // namespace sbx
