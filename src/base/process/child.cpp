#include "base/process/child.hpp"

#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/process/c_strings.hpp"
#include "base/process/identity.hpp"

namespace sbx {

Child::Child(int namespaces, const std::function<void()>& body) {
  int pidfd = -1;
  // Not clone3, which containers' filters refuse.
  pid_ = static_cast<pid_t>(check(
      syscall(SYS_clone, namespaces | CLONE_PIDFD | SIGCHLD, nullptr, &pidfd, nullptr, nullptr),
      "create {}", namespaces != 0 ? "a user namespace" : "a process"));
  if (pid_ == 0) {
    try {
      body();
    } catch (...) {  // NOLINT(bugprone-empty-catch): the copy must never unwind into the launcher
    }
    _exit(127);
  }
  pidfd_ = Fd(pidfd);
}

std::optional<int> Child::reap(Nanoseconds deadline) {
  if (status_ || !wait_readable(pidfd(), deadline)) return status_;
  siginfo_t ended{};
  check(waitid(P_PID, pid_, &ended, WEXITED | __WALL), "reap a child");
  status_ = ended.si_status + (ended.si_code == CLD_EXITED ? 0 : 128);
  return status_;
}

bool Child::kill_and_reap(Nanoseconds budget) {
  constexpr int kTries = 4;
  for (int attempt = 0; attempt < kTries && !status_; ++attempt) {
    send_signal(pidfd(), SIGKILL);
    reap(now() + budget / kTries);
  }
  return status_.has_value();
}

void reset_signals() {
  // Raw, because the C library refuses its own two signals. All zeroes is SIG_DFL everywhere.
  const std::array<unsigned long, 4> default_action{};
  for (int signal = 1; signal < NSIG; ++signal) {
    syscall(SYS_rt_sigaction, signal, default_action.data(), nullptr, NSIG / 8);
  }
  unblock_signals();
}

void unblock_signals() {
  sigset_t none;
  sigemptyset(&none);
  check(sigprocmask(SIG_SETMASK, &none, nullptr), "unblock signals");
}

void keep_only(const std::vector<int>& standard, std::vector<int> kept) {
  int next = 0;
  for (const int descriptor : standard) {
    if (descriptor != next) check(dup2(descriptor, next), "set up descriptor {}", next);
    ++next;
  }
  std::ranges::sort(kept);
  for (const int descriptor : kept) {
    if (descriptor > next) check(close_range(next, descriptor - 1, 0), "close descriptors");
    next = std::max(next, descriptor + 1);
  }
  check(close_range(next, ~0U, 0), "close descriptors");
}

bool run_host_program(const std::vector<std::string>& command,
                      const std::vector<std::string>& further_environment, int output,
                      Nanoseconds budget) {
  Child child(0, [&] {
    const Fd nothing = open_file(AT_FDCWD, "/dev/null", O_RDWR);
    const int streams = output >= 0 ? output : nothing.get();
    keep_only({nothing.get(), streams, streams}, {});
    reset_signals();
    for (char* variable : c_strings(further_environment)) {
      if (variable != nullptr) putenv(variable);
    }
    execvp(command.at(0).c_str(), c_strings(command).data());
  });
  const std::optional<int> status = child.reap(now() + budget);
  if (!status) child.kill_and_reap(kSecond);
  return status == 0;
}

}  // namespace sbx
