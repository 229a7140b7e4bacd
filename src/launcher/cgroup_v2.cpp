// Version 2: a leaf below a parent that is ours to divide.
#include <sys/xattr.h>

#include <algorithm>
#include <cstdlib>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "launcher/cgroup_files.hpp"
#include "launcher/child.hpp"
#include "state/process_identity.hpp"

namespace sbx {
namespace {

bool has_controller(const std::string& file, std::string_view controller) {
  const std::string list = try_read_file(AT_FDCWD, file).value_or("");
  return std::ranges::count(split(trim(list), ' '), controller) > 0;
}

bool has_needed_controllers(const std::string& file) {
  return has_controller(file, "memory") && has_controller(file, "pids");
}

// Whether a leaf can be made and joined right below `parent`, as it is.
bool is_ready_parent(const std::string& parent) {
  return has_needed_controllers(parent + "/cgroup.subtree_control") &&
         access(parent.c_str(), W_OK) == 0 && access((parent + "/cgroup.procs").c_str(), W_OK) == 0;
}

// Delegated to us, and shared with no other process that dividing it would have to move.
bool is_ours_alone(const std::string& own, const CgroupRequest& request) {
  const bool delegated = getxattr(own.c_str(), "user.delegate", nullptr, 0) > 0 ||
                         getxattr(own.c_str(), "trusted.delegate", nullptr, 0) > 0;
  if (!delegated || !has_needed_controllers(own + "/cgroup.controllers")) return false;
  if (access((own + "/cgroup.subtree_control").c_str(), W_OK) != 0) return false;
  const std::string members = try_read_file(AT_FDCWD, own + "/cgroup.procs").value_or("");
  return std::ranges::all_of(split(members, '\n'), [&](std::string_view member) {
    return member == std::to_string(getpid()) || member == std::to_string(request.init);
  });
}

// A cgroup can hand its controllers down only while it holds no process itself.
void divide(const std::string& parent, const std::string& leaf, const std::vector<pid_t>& members) {
  const Fd directory = make_cgroup_directory(leaf);
  for (const pid_t member : members) {
    write_setting(directory.get(), "cgroup.procs", std::to_string(member));
  }
  write_setting(AT_FDCWD, parent + "/cgroup.subtree_control", "+memory +pids");
  try_write_setting(AT_FDCWD, parent + "/cgroup.subtree_control", "+cpu");
}

// Asks systemd for a delegated scope around init alone, so that it ends with the sandbox.
std::optional<std::string> request_scope(const CgroupRequest& request) {
  const char* runtime = std::getenv("XDG_RUNTIME_DIR");
  const bool user_bus =
      runtime != nullptr && access(formatted("{}/bus", runtime).c_str(), W_OK) == 0;
  const bool system_bus = geteuid() == 0 && access("/run/systemd/system", F_OK) == 0;
  if (!user_bus && !system_bus) return std::nullopt;

  const std::string unit = request.name + ".scope";
  const Nanoseconds deadline = now() + 5 * kSecond;
  if (!run_host_program({"/usr/bin/busctl",
                         system_bus ? "--system" : "--user",
                         "call",
                         "org.freedesktop.systemd1",
                         "/org/freedesktop/systemd1",
                         "org.freedesktop.systemd1.Manager",
                         "StartTransientUnit",
                         "ssa(sv)a(sa(sv))",
                         unit,
                         "fail",
                         "4",
                         "PIDs",
                         "au",
                         "1",
                         std::to_string(request.init),
                         "Delegate",
                         "b",
                         "true",
                         "CollectMode",
                         "s",
                         "inactive-or-failed",
                         "OOMPolicy",
                         "s",
                         "continue",
                         "0"},
                        {}, -1, deadline - now())) {
    return std::nullopt;
  }
  // The call returns once the job is queued.
  for (; now() < deadline; sleep_for(kMillisecond / 4)) {
    auto directory = CgroupPaths(proc_directory_of(request.init_pidfd)).directory("");
    if (directory && base_name(*directory) == unit) return directory;
  }
  return std::nullopt;
}

void make_job_leaf(const std::string& path, const Limits& limits, JobCgroup& cgroup) {
  Fd directory = make_cgroup_directory(path);
  const int leaf = directory.get();
  set_cgroup_limit(leaf, "memory.max", memory_limit_of(limits));
  if (try_status(leaf, "memory.swap.max")) set_cgroup_limit(leaf, "memory.swap.max", "0");
  set_cgroup_limit(leaf, "memory.oom.group", "1");
  set_cgroup_limit(leaf, "pids.max", std::to_string(limits.tasks));
  cgroup.limits_cpu_rate = try_status(leaf, "cpu.max").has_value();
  if (cgroup.limits_cpu_rate) {
    set_cgroup_limit(
        leaf, "cpu.max",
        formatted("{} {}", limits.cpus * kCpuPeriodMicroseconds, kCpuPeriodMicroseconds));
  }

  cgroup.descriptors.resize(kCounterCount);
  cgroup.descriptors[kCpuUsage] = open_file(leaf, "cpu.stat", O_RDONLY);
  cgroup.descriptors[kMemoryEvents] = open_file(leaf, "memory.events", O_RDONLY);
  cgroup.descriptors[kMemoryPeak] = open_peak_counter(leaf, "memory");
  cgroup.descriptors[kTaskEvents] = open_file(leaf, "pids.events", O_RDONLY);
  cgroup.descriptors[kTaskPeak] = open_peak_counter(leaf, "pids");
  cgroup.descriptors.push_back(std::move(directory));
  cgroup.descriptors.push_back(open_file(leaf, "cgroup.procs", O_WRONLY));
  cgroup.mechanism = Mechanism::kCgroup2;
}

}  // namespace

std::string make_cgroup_v2(const CgroupRequest& request, const CgroupPaths& own,
                           JobCgroup& cgroup) {
  const char* named = std::getenv("SBX_CGROUP");
  const bool operator_chose = named != nullptr && *named != '\0';
  std::optional<std::string> parent = operator_chose ? named : own.directory("");
  if (!parent) return "no cgroup file system is mounted";

  std::vector<pid_t> members;
  if (is_ready_parent(*parent)) {
  } else if (operator_chose) {
    return formatted("{} is not a writable cgroup with +memory +pids in cgroup.subtree_control",
                     escaped(*parent));
  } else if (is_ours_alone(*parent, request)) {
    members = {getpid(), request.init};
    request.leave = [home = *parent] {
      try_write_setting(AT_FDCWD, home + "/cgroup.subtree_control", "-memory -pids -cpu");
      try_write_setting(AT_FDCWD, home + "/cgroup.procs", "0");
    };
  } else {
    parent = request_scope(request);
    if (!parent) return "the caller's cgroup is not delegated, and no systemd manager gave a scope";
    if (!has_needed_controllers(*parent + "/cgroup.controllers")) {
      return "systemd does not delegate the memory and pids controllers";
    }
    members = {request.init};
  }

  const std::string leaf = *parent + "/" + request.name;
  if (!members.empty()) {
    request.announce({leaf + "-supervisor"});
    divide(*parent, leaf + "-supervisor", members);
  }
  request.announce({leaf});
  make_job_leaf(leaf, request.limits, cgroup);
  return "";
}

}  // namespace sbx
