#include "selftest/interference.hpp"

#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>

#include <cstdio>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "selftest/child.hpp"

namespace sbx::selftest {
namespace {

template <typename Action>
void repeat_until_interrupted(int ready, Nanoseconds pause, const Action& action) {
  write_all(ready, "ok", "a pipe");
  for (const Nanoseconds end = now() + 300 * kSecond; interruption() == 0 && now() < end;) {
    action();
    sleep_for(pause);
  }
}

}  // namespace

void enter_namespace_of(pid_t job, std::string_view kind) {
  const Fd space = open_file(AT_FDCWD, formatted("/proc/{}/ns/{}", job, kind), O_RDONLY);
  if (setns(space.get(), 0) == 0) return;
  const Fd owner(check(ioctl(space.get(), NS_GET_USERNS), "find the job's user namespace"));
  check(setns(owner.get(), CLONE_NEWUSER), "enter the job's user namespace");
  check(setns(space.get(), 0), "enter the job's {} namespace", kind);
}

void swap_in_out(pid_t job, const std::string& one, const std::string& other, int ready) {
  const Fd out = open_file(AT_FDCWD, formatted("/proc/{}/root/out", job), O_RDONLY | O_DIRECTORY);
  const auto swap = [&] {
    return renameat2(out.get(), one.c_str(), out.get(), other.c_str(), RENAME_EXCHANGE);
  };
  check(swap(), "swap {} and {}", one, other);
  repeat_until_interrupted(ready, kMillisecond / 20, swap);
}

void linger_beside(pid_t job, int ready) {
  enter_namespace_of(job, "pid");
  if (check(fork(), "fork beside the job") == 0) _exit(0);
  repeat_until_interrupted(ready, 100 * kMillisecond, [] {});
}

}  // namespace sbx::selftest
