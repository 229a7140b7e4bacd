#include "serve/runner/delegation.hpp"

#include <sys/xattr.h>

#include <algorithm>
#include <cstdlib>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "serve/support.hpp"

namespace sbx::serve {
namespace {

// Empty unless the host has only cgroup v2.
std::string own_unified_cgroup() {
  constexpr std::string_view kUnified = "0::/";
  const std::string membership = try_read_file(AT_FDCWD, "/proc/self/cgroup").value_or("");
  const std::string_view line = trim(membership);
  if (!line.starts_with(kUnified) || line.size() == kUnified.size()) return "";
  return formatted("/sys/fs/cgroup/{}", line.substr(kUnified.size()));
}

// systemd marks a delegated cgroup, and gives it to the service's user. Root owns every cgroup, so
// for root only the mark counts.
bool is_delegated(int cgroup) {
  const bool marked = std::ranges::any_of(
      std::array{"trusted.delegate", "user.delegate"}, [&](const char* attribute) {
        char value = 0;
        return fgetxattr(cgroup, attribute, &value, 1) == 1 && value == '1';
      });
  const bool owned = geteuid() != 0 && status_of(cgroup).st_uid == geteuid();
  const bool alone = try_read_file(cgroup, "cgroup.procs") == formatted("{}\n", getpid());
  return (marked || owned) && alone;
}

}  // namespace

void adopt_delegated_cgroup() {
  if (const char* named = std::getenv("SBX_CGROUP"); named != nullptr && *named != '\0') return;
  const std::string path = own_unified_cgroup();
  const Fd cgroup = try_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
  if (!cgroup || !is_delegated(cgroup.get())) return;

  // A cgroup that holds a process cannot hand controllers down.
  make_directories(cgroup.get(), "server", 0755);
  write_setting(cgroup.get(), "server/cgroup.procs", "0");
  if (!try_write_setting(cgroup.get(), "cgroup.subtree_control", "+memory +pids")) {
    log("the memory and pids controllers are not delegated to {}; set Delegate=yes", path);
    return;
  }
  // Older versions of systemd keep this one from users; each report says what limited the rate.
  try_write_setting(cgroup.get(), "cgroup.subtree_control", "+cpu");
  check(setenv("SBX_CGROUP", path.c_str(), 1), "set SBX_CGROUP");
  log("jobs get their cgroups below {}", path);
}

}  // namespace sbx::serve
