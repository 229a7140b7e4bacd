#include "base/process/process_stat.hpp"

#include "base/files.hpp"
#include "base/format.hpp"
#include "base/text.hpp"

namespace sbx {

std::optional<ProcessStat> parse_process_stat(std::string_view line) {
  // A process chooses its own name, brackets and all, so the fields start after the last one.
  const std::size_t name_end = line.rfind(')');
  if (name_end == std::string_view::npos) return std::nullopt;
  const auto fields = split(line.substr(name_end + 1), ' ');
  if (fields.size() < 20) return std::nullopt;
  const auto field = [&](std::size_t number_in_manual) {
    const std::size_t at = number_in_manual - 3;
    return at < fields.size() ? leading_number(fields[at]).value_or(0) : 0;
  };
  return ProcessStat{.state = fields[0][0],
                     .parent = field(4),
                     .faults = field(10) + field(12),
                     .children_faults = field(11) + field(13),
                     .children_ticks = field(16) + field(17),
                     .threads = field(20),
                     .start_time = field(22),
                     .ignored_signals = field(33)};
}

std::optional<ProcessStat> read_process_stat(int proc, std::uint64_t pid) {
  const auto line = try_read_file(proc, formatted("{}/stat", pid));
  return line ? parse_process_stat(*line) : std::nullopt;
}

}  // namespace sbx
