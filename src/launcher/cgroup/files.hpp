// What both versions of cgroups share.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "launcher/cgroup/cgroup.hpp"

namespace sbx {

constexpr std::uint64_t kCpuPeriodMicroseconds = 100'000;

class CgroupPaths {
 public:
  // Reads where the process of `proc_directory` is, and where the hierarchies are mounted.
  explicit CgroupPaths(const std::string& proc_directory = "/proc/self");
  CgroupPaths(std::string membership, std::string mountinfo)
      : membership_(std::move(membership)), mountinfo_(std::move(mountinfo)) {}

  // Its directory under a version 1 controller, or with "" under version 2.
  [[nodiscard]] std::optional<std::string> directory(std::string_view controller) const;

 private:
  std::string membership_;
  std::string mountinfo_;
};

Fd make_cgroup_directory(const std::string& path);

// Fails unless the number that `value` starts with reads back.
void set_cgroup_limit(int cgroup, const std::string& file, const std::string& value);

// The kernel counts whole pages.
std::string memory_limit_of(const Limits& limits);

// The peak, or on a kernel without it the present value, which init then samples.
Fd open_peak_counter(int cgroup, const std::string& controller);

// Each fills in `cgroup` and returns "", or returns why this host has no such cgroup for us.
// Once the host has granted one, a step that fails throws.
std::string make_cgroup_v1(const CgroupRequest& request, const CgroupPaths& own, JobCgroup& cgroup);
std::string make_cgroup_v2(const CgroupRequest& request, const CgroupPaths& own, JobCgroup& cgroup);
// The same as far as it can be read, for `mechanism` and `origin` alone.
std::string forecast_cgroup_v1(const CgroupPaths& own, JobCgroup& cgroup);
std::string forecast_cgroup_v2(const CgroupPaths& own, JobCgroup& cgroup);

}  // namespace sbx
