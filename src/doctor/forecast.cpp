#include "doctor/forecast.hpp"

#include "base/files.hpp"
#include "base/format.hpp"
#include "launcher/cgroup/files.hpp"
#include "sandbox/apparmor.hpp"
#include "sandbox/landlock.hpp"

namespace sbx {
namespace {

std::string_view forecast_limits(const Plan& plan) {
  constexpr std::string_view kMonitor = "the monitor, rlimits and affinity";
  if (plan.limits.enforcement == Limits::Enforcement::kMonitor) return kMonitor;
  const auto legacy = CgroupPaths().directory("memory");
  if (!legacy) return "cgroup2 if one is delegated or systemd grants one, else the monitor";
  return access(legacy->c_str(), W_OK) == 0 ? "cgroup1" : kMonitor;
}

}  // namespace

std::string forecast_enforcement(const Plan& plan) {
  const int abi = usable_landlock_abi();
  const bool apparmor = under_own_apparmor_profile(open_file(AT_FDCWD, "/proc", O_PATH).get());
  return formatted("namespaces, seccomp, {}, {}; limits by {}",
                   abi > 0 ? formatted("Landlock ABI {}", abi) : "no Landlock",
                   apparmor ? "AppArmor" : "no AppArmor", forecast_limits(plan));
}

}  // namespace sbx
