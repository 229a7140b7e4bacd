#include "launcher/cgroup/delegation.hpp"

#include <sys/xattr.h>

#include <algorithm>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "launcher/cgroup/systemd_scope.hpp"

namespace sbx {
namespace {

bool is_marked_or_owned(const std::string& cgroup) {
  for (const char* mark : {"trusted.delegate", "user.delegate"}) {
    char value = 0;
    if (getxattr(cgroup.c_str(), mark, &value, 1) == 1 && value == '1') return true;
  }
  // Root owns every cgroup, so for root only the mark counts.
  const auto status = try_status(AT_FDCWD, cgroup);
  return status && geteuid() != 0 && status->st_uid == geteuid();
}

bool is_boundary_or_delegated_unit(const std::string& cgroup) {
  if (!may_write(cgroup + "/cgroup.subtree_control")) return false;
  // Handed over with chown, or mounted in a container.
  if (!may_write(std::string(parent_of(cgroup)) + "/cgroup.procs")) return true;
  const std::optional<std::string> socket = systemd_socket();
  try {
    return socket && own_unit_is_delegated(*socket, cgroup, now() + kSystemdPatience);
  } catch (const Failure&) {
    return false;
  }
}

}  // namespace

bool may_divide(const std::string& cgroup, const std::vector<pid_t>& ours, DelegationProof proof) {
  if (!holds_only(cgroup, ours)) return false;
  return proof == DelegationProof::kMarkOrOwner ? is_marked_or_owned(cgroup)
                                                : is_boundary_or_delegated_unit(cgroup);
}

bool holds_only(const std::string& cgroup, const std::vector<pid_t>& ours) {
  const auto members = try_read_file(AT_FDCWD, cgroup + "/cgroup.procs");
  return members && std::ranges::all_of(split(*members, '\n'), [&](std::string_view member) {
           return std::ranges::count(ours, leading_number(member).value_or(0)) > 0;
         });
}

bool try_hand_controllers_down(const std::string& cgroup) {
  const std::string setting = cgroup + "/cgroup.subtree_control";
  // Older versions of systemd keep cpu from users. The job's affinity alone then limits its rate.
  return try_write_setting(AT_FDCWD, setting, "+memory +pids +cpu") ||
         try_write_setting(AT_FDCWD, setting, "+memory +pids");
}

bool may_write(const std::string& path) { return access(path.c_str(), W_OK) == 0; }

}  // namespace sbx
