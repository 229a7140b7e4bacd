// The few fields of /proc/PID/stat that we use.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace sbx {

struct ProcessStat {
  char state = '?';
  std::uint64_t parent = 0;
  std::uint64_t faults = 0;
  std::uint64_t children_faults = 0;
  std::uint64_t children_ticks = 0;  // CPU time of the children that it waited for
  std::uint64_t threads = 0;
  std::uint64_t start_time = 0;       // with the pid, names one process for a whole boot
  std::uint64_t ignored_signals = 0;  // bit 0 is signal 1
};

std::optional<ProcessStat> parse_process_stat(std::string_view line);
std::optional<ProcessStat> read_process_stat(int proc, std::uint64_t pid);

}  // namespace sbx
