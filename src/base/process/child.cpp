#include "base/process/child.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/process/c_strings.hpp"
#include "base/process/identity.hpp"
#include "base/text.hpp"

namespace sbx {
namespace {

// The parent holds both ends of a pipe. When it closes either one, or dies, the kernel signals the
// owner of the other: this child, with SIGKILL. PR_SET_PDEATHSIG would not do, because AppArmor
// clears it when exec attaches a profile, as it does for sbx-exec.
bool tie_to_lifeline(const Fd& end) {
  return fcntl(end.get(), F_SETOWN, getpid()) == 0 && fcntl(end.get(), F_SETSIG, SIGKILL) == 0 &&
         fcntl(end.get(), F_SETFL, O_ASYNC) == 0;
}

// Runs in the parent's memory, so it makes system calls and nothing else.
[[noreturn]] void become_program(const ChildProgram& program, char* const* arguments,
                                 const Pipe& lifeline, volatile int& error_number) {
  const auto [input, output, errors] = program.streams;
  sigset_t none;
  sigemptyset(&none);
  if (tie_to_lifeline(lifeline.read_end) && tie_to_lifeline(lifeline.write_end) && setsid() >= 0 &&
      dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
      dup2(errors, STDERR_FILENO) >= 0 && sigprocmask(SIG_SETMASK, &none, nullptr) == 0 &&
      (program.passed < 0 || fcntl(program.passed, F_SETFD, 0) == 0)) {
    execv(arguments[0], arguments);
  }
  error_number = errno;
  _exit(127);
}

}  // namespace

Child::Child(int namespaces, const std::function<void()>& body) {
  int pidfd = -1;
  // Not clone3, which containers' filters refuse.
  pid_ = static_cast<pid_t>(check(
      syscall(SYS_clone, namespaces | CLONE_PIDFD | SIGCHLD, nullptr, &pidfd, nullptr, nullptr),
      namespaces != 0 ? ErrorCode::kNoNamespace : ErrorCode::kOther, "create {}",
      namespaces != 0 ? "a user namespace" : "a process"));
  if (pid_ == 0) {
    try {
      body();
    } catch (...) {  // NOLINT(bugprone-empty-catch): the copy must never unwind into the launcher
    }
    _exit(127);
  }
  pidfd_ = Fd(pidfd);
}

void Child::adopt(pid_t pid) {
  pid_ = pid;
  pidfd_ = Fd(syscall(SYS_pidfd_open, pid, 0));
  if (pidfd_) return;
  const int error_number = errno;
  kill(pid, SIGKILL);
  waitpid(pid, nullptr, 0);
  fail_step("keep hold of a process", error_number);
}

std::optional<int> Child::reap(Nanoseconds deadline) {
  if (status_ || !wait_readable(pidfd(), deadline)) return status_;
  siginfo_t ended{};
  check(waitid(P_PID, pid_, &ended, WEXITED | __WALL), "reap a child");
  if (ended.si_code != CLD_EXITED) fatal_signal_ = ended.si_status;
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

// As posix_spawn does it, which has no step for the lifeline. No page table is copied, and unlike
// a clone that shares memory, the sanitizers understand it.
TiedChild::TiedChild(const ChildProgram& program)
    : parting_signal_(SIGKILL), lifeline_(make_pipe()) {
  const std::vector<char*> arguments = c_strings(program.command);
  volatile int error_number = 0;
  const pid_t pid = vfork();
  // NOLINTNEXTLINE(clang-analyzer-unix.Vfork): see there
  if (pid == 0) become_program(program, arguments.data(), lifeline_, error_number);
  adopt(check(pid, "create a process"));
  if (error_number == 0) return;
  wait();
  fail_step("start " + escaped(program.command.front()), error_number);
}

TiedChild::TiedChild(const std::function<void()>& body) : parting_signal_(SIGTERM) {
  const pid_t pid = check(fork(), "create a process");
  if (pid == 0) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    try {
      body();
      _exit(0);
    } catch (const std::exception& error) {
      try_write_all(STDERR_FILENO, formatted("sbx-exec: {}\n", error.what()));
      _exit(1);
    }
  }
  adopt(pid);
}

TiedChild::~TiedChild() {
  constexpr Nanoseconds kPatience = 60 * kSecond;
  send(parting_signal_);
  try {
    if (!reap(now() + kPatience)) kill_and_reap(kPatience);
  } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): it was reaped elsewhere
  }
}

void TiedChild::send(int signal) const { send_signal(pidfd(), signal); }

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
