#include "sandbox/process_memory.hpp"

#include "base/files.hpp"
#include "base/format.hpp"
#include "base/text.hpp"

namespace sbx {
namespace {

std::uint64_t kibibytes(std::string_view text, std::string_view label) {
  return 1024 * labelled_number(text, label).value_or(0);
}

bool starts_mapping(std::string_view line) { return line[0] < 'A' || line[0] > 'Z'; }

bool is_anonymous_shared(std::string_view mapping) {
  for (const std::string_view name : {" /dev/zero", " [anon_shmem:", " /memfd:", " /SYSV"}) {
    if (mapping.find(name) != std::string_view::npos) return true;
  }
  return false;
}

}  // namespace

std::uint64_t memory_at_most(std::string_view status) {
  return kibibytes(status, "RssAnon:") + kibibytes(status, "RssShmem:") +
         kibibytes(status, "VmSwap:") + kibibytes(status, "VmPTE:");
}

std::uint64_t anonymous_shared_memory(std::string_view smaps) {
  std::uint64_t total = 0;
  bool counted = false;
  for (const std::string_view line : split(smaps, '\n')) {
    if (starts_mapping(line)) counted = is_anonymous_shared(line);
    if (counted) total += kibibytes(line, "Pss:") + kibibytes(line, "Swap:");
  }
  return total;
}

std::optional<std::uint64_t> memory_share(int proc, std::uint64_t pid, std::string_view status) {
  const auto rollup = try_read_file(proc, formatted("{}/smaps_rollup", pid));
  if (!rollup || !labelled_number(*rollup, "Pss_Anon:")) return std::nullopt;
  const std::uint64_t own = kibibytes(*rollup, "Pss_Anon:") + kibibytes(*rollup, "SwapPss:") +
                            kibibytes(status, "VmPTE:");
  const std::uint64_t shared = kibibytes(*rollup, "Pss_Shmem:");
  if (shared == 0) return own;

  // Files of /dev/shm and /in are among these, and must not count twice. A map too long to read
  // gets no such benefit.
  constexpr std::size_t kLongestMap = 4U << 20U;
  const auto smaps = try_read_file(proc, formatted("{}/smaps", pid), kLongestMap);
  return own + (smaps && smaps->size() < kLongestMap ? anonymous_shared_memory(*smaps) : shared);
}

}  // namespace sbx
