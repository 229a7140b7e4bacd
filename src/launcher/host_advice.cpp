#include "launcher/host_advice.hpp"

#include "base/files.hpp"
#include "base/text.hpp"

namespace sbx {
namespace {

bool sysctl_is(const std::string& name, std::uint64_t value) {
  return leading_number(try_read_file(AT_FDCWD, "/proc/sys/" + name).value_or("")) == value;
}

bool proc_is_masked() {
  const std::string mounts = try_read_file(AT_FDCWD, "/proc/self/mounts").value_or("");
  for (const std::string_view line : split(mounts, '\n')) {
    const auto fields = split(line, ' ');
    if (fields.size() > 1 && fields[1].starts_with("/proc/") &&
        !fields[1].ends_with("/binfmt_misc")) {
      return true;
    }
  }
  return false;
}

std::string namespace_advice(const Failure& failure) {
  const int error_number = failure.error_number();
  const std::string_view step = failure.what();
  const bool refused = error_number == EPERM || error_number == EACCES;
  const bool creating = step.find("namespace") != std::string_view::npos;
  if (creating && (error_number == ENOSPC || error_number == EUSERS)) {
    return "this host allows no more namespaces; raise the limit with "
           "`sudo sysctl user.max_user_namespaces=15000`";
  }
  if (!refused && error_number != ENOSYS && !creating) return "";
  if (step.starts_with("cannot mount proc") && proc_is_masked()) {
    return "parts of /proc are masked, as in a container; start it with "
           "`--security-opt systempaths=unconfined`";
  }
  if (step.starts_with("cannot open /")) {
    return "the caller cannot reach that path from a user namespace; check its permissions";
  }
  if (geteuid() != 0 && sysctl_is("kernel/unprivileged_userns_clone", 0)) {
    return "this host forbids unprivileged user namespaces; allow them with "
           "`sudo sysctl kernel.unprivileged_userns_clone=1`";
  }
  if (refused && sysctl_is("kernel/apparmor_restrict_unprivileged_userns", 1)) {
    return "this host lets only programs with an AppArmor profile use user namespaces; " +
           apparmor_advice();
  }
  if (labelled_number(try_read_file(AT_FDCWD, "/proc/self/status").value_or(""), "Seccomp:") ==
      2U) {
    return "a seccomp filter, as in a container, forbids it; start the container with "
           "`--security-opt seccomp=unconfined --security-opt apparmor=unconfined "
           "--security-opt systempaths=unconfined`";
  }
  if (error_number == ENOSYS) return "sbx-exec needs Linux 5.15 or later";
  return "sbx-exec needs user namespaces, outside any chroot; `sbx-exec doctor` checks this host";
}

}  // namespace

Failure with_host_advice(const Failure& failure) {
  const std::string advice = namespace_advice(failure);
  if (advice.empty()) return failure;
  return Failure(formatted("{}; {}", failure.what(), advice), failure.error_number());
}

std::string cgroup_advice() {
  return "run it in a systemd login session (with the package dbus-user-session), or name a "
         "delegated cgroup in SBX_CGROUP";
}

std::string landlock_advice() {
  return "use Linux 5.19 or later, with `landlock` in the kernel's `lsm=` list";
}

std::string apparmor_advice() { return "`sbx-exec doctor` prints the command that loads ours"; }

}  // namespace sbx
