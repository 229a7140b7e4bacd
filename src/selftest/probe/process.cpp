// The probe's operations on its own identity and privileges.
#include <linux/keyctl.h>
#include <linux/landlock.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"
#include "base/process/child.hpp"
#include "base/text.hpp"
#include "protocol/plan.hpp"
#include "selftest/document.hpp"
#include "selftest/probe/probe.hpp"

namespace sbx::selftest {
namespace {

// FIELD of /proc/self/status.
std::string status_field(Arguments arguments) {
  Words found = lines_after("/proc/self/status", arguments[0] + ":");
  if (found.empty()) return "absent";
  std::ranges::replace(found[0], '\t', ' ');
  return found[0].empty() ? "none" : found[0];
}

std::string own_uid(Arguments /*unused*/) { return std::to_string(geteuid()); }

std::string variable(Arguments arguments) {
  return std::getenv(arguments[0].c_str()) != nullptr ? "set" : "unset";
}

// The open ones, which may lie above the limit on new ones.
std::string open_descriptors(Arguments /*unused*/) {
  Words numbers;
  for (int descriptor = 0; descriptor < 1024; ++descriptor) {
    if (fcntl(descriptor, F_GETFD) >= 0) numbers.push_back(std::to_string(descriptor));
  }
  return join(numbers, ",");
}

// How many processes /proc shows beside this one.
std::string other_processes(Arguments /*unused*/) {
  const Fd proc = open_file(AT_FDCWD, "/proc", O_RDONLY | O_DIRECTORY);
  return std::to_string(
      std::ranges::count_if(list_directory(proc.get()), [](const DirectoryEntry& entry) {
        return leading_number(entry.name) && entry.name != std::to_string(getpid());
      }));
}

// PID: whether a signal could be sent. None is.
std::string may_signal(Arguments arguments) {
  return outcome_of(syscall(SYS_kill, amount(arguments[0]), 0));
}

struct PrivilegedCall {
  std::string_view name;
  long (*attempt)();
};

long clone_user_namespace() {
  const long child = syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0);
  if (child == 0) _exit(0);
  return child;
}

// Should one succeed, its effect ends with the job.
constexpr auto kPrivilegedCalls = std::to_array<PrivilegedCall>({
    {"setuid", []() -> long { return setuid(0); }},
    {"setgid", []() -> long { return setgid(0); }},
    {"chown", []() -> long { return chown("/scratch", 0, 0); }},
    {"chroot", []() -> long { return chroot("/scratch"); }},
    {"mount", []() -> long { return mount("none", "/scratch", "tmpfs", 0, "size=4k"); }},
    {"unshare", []() -> long { return unshare(CLONE_NEWUSER); }},
    {"clone-namespace", clone_user_namespace},
    {"type-into-terminal", []() -> long { return ioctl(-1, TIOCSTI, ""); }},
    {"ptrace", []() -> long { return ptrace(PTRACE_SEIZE, 1, nullptr, nullptr); }},
    {"keyctl",
     [] { return syscall(SYS_keyctl, KEYCTL_GET_KEYRING_ID, KEY_SPEC_THREAD_KEYRING, 1); }},
    {"renice", []() -> long { return setpriority(PRIO_PROCESS, 1, 19); }},
});

std::string privileged_call(Arguments arguments) {
  if (getuid() != kJobId) fail("privileged calls are tried only inside a job");
  const auto* call = std::ranges::find(kPrivilegedCalls, arguments[0], &PrivilegedCall::name);
  if (call == kPrivilegedCalls.end()) fail("no such call: {}", escaped(arguments[0]));
  return outcome_of(call->attempt());
}

// PROGRAM [ARGUMENT]...: the errno of exec, else "ok" or "failed" as the program ends.
std::string execute(Arguments arguments) {
  TiedChild program(ChildProgram{.command = {arguments.begin(), arguments.end()}});
  return program.wait() == 0 ? "ok" : "failed";
}

// NAME: whether PATH has that program.
std::string on_path(Arguments arguments) {
  const std::string path = caller_variable("PATH");
  for (const std::string_view directory : split(path, ':')) {
    if (access(child_path(directory, arguments[0]).c_str(), X_OK) == 0) return "ok";
  }
  return "absent";
}

std::string landlock_abi(Arguments /*unused*/) {
  const long abi =
      syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  return std::to_string(check(abi, "ask for Landlock"));
}

// The AppArmor label and its mode.
std::string own_label(Arguments /*unused*/) {
  const auto label = try_read_file(AT_FDCWD, "/proc/self/attr/apparmor/current");
  return label ? std::string(trim(*label)) : errno_name(errno);
}

// UID PATH: whether that user could read PATH. Only root can ask, and nothing is read.
std::string readable_by(Arguments arguments) {
  const auto id = static_cast<uid_t>(amount(arguments[0]));
  return perform_apart(Words{"may-read", arguments[1]}, [id] {
    check(syscall(SYS_setgroups, 0, nullptr), "drop groups");
    check(setresgid(id, id, id), "become group {}", id);
    check(setresuid(id, id, id), "become user {}", id);
  });
}

std::string may_read(Arguments arguments) { return outcome_of(access(arguments[0].c_str(), R_OK)); }

std::string apart(Arguments arguments) {
  return perform_apart(arguments, [] {});
}

constexpr auto kProcessOperations = std::to_array<Operation>({
    {"apart", 1, apart},
    {"call", 1, privileged_call},
    {"descriptors", 0, open_descriptors},
    {"exec", 1, execute},
    {"label", 0, own_label},
    {"landlock-abi", 0, landlock_abi},
    {"may-read", 1, may_read},
    {"may-signal", 1, may_signal},
    {"other-processes", 0, other_processes},
    {"readable-by", 2, readable_by},
    {"status", 1, status_field},
    {"uid", 0, own_uid},
    {"variable", 1, variable},
    {"which", 1, on_path},
});

}  // namespace

std::span<const Operation> process_operations() { return kProcessOperations; }

}  // namespace sbx::selftest
