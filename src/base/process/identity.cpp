#include "base/process/identity.hpp"

#include <sys/syscall.h>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/process/process_stat.hpp"
#include "base/text.hpp"

namespace sbx {
namespace {

std::optional<std::uint64_t> start_time_in(const std::string& proc_directory) {
  const auto stat =
      parse_process_stat(try_read_file(AT_FDCWD, proc_directory + "/stat").value_or(""));
  return stat ? std::optional(stat->start_time) : std::nullopt;
}

}  // namespace

PidScope current_pid_scope() {
  const auto boot_id = try_read_file(AT_FDCWD, "/proc/sys/kernel/random/boot_id");
  const auto pid_namespace = try_status(AT_FDCWD, "/proc/self/ns/pid");
  if (!boot_id || !pid_namespace)
    fail("cannot read /proc; mount it with `mount -t proc proc /proc`");
  return {std::string(trim(*boot_id)), pid_namespace->st_ino};
}

ProcessIdentity identify(std::uint64_t pid, const std::string& proc_directory) {
  const auto start_time = start_time_in(proc_directory);
  if (!start_time) fail("cannot read {}/stat", proc_directory);
  return {pid, *start_time};
}

std::string proc_directory_of(int pidfd) {
  const auto info = try_read_file(AT_FDCWD, formatted("/proc/self/fdinfo/{}", pidfd));
  return formatted("/proc/{}", labelled_number(info.value_or(""), "Pid:").value_or(0));
}

Fd find_living(const ProcessIdentity& process) {
  Fd pidfd(syscall(SYS_pidfd_open, process.pid, 0));
  // EINVAL and ENOENT: the number is now a thread's.
  if (!pidfd && (errno == ESRCH || errno == EINVAL || errno == ENOENT)) return {};
  check(pidfd.get(), "look for process {}", process.pid);
  const auto start_time = start_time_in(proc_directory_of(pidfd.get()));
  // One that /proc hides counts as living: nothing shows that it is another.
  if (start_time && *start_time != process.start_time) return {};
  return wait_readable(pidfd.get(), 0) ? Fd() : std::move(pidfd);
}

bool send_signal(int pidfd, int signal) {
  return syscall(SYS_pidfd_send_signal, pidfd, signal, nullptr, 0) == 0;
}

}  // namespace sbx
