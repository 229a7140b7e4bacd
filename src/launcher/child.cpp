#include "launcher/child.hpp"

#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>

#include "base/c_strings.hpp"
#include "base/failure.hpp"
#include "base/files.hpp"
#include "sandbox/identity.hpp"
#include "state/process_identity.hpp"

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
