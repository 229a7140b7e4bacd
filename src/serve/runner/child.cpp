#include "serve/runner/child.hpp"

#include <sched.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "base/failure.hpp"
#include "base/process/c_strings.hpp"

namespace sbx::serve {
namespace {

struct ChildSetup {
  char* const* arguments;
  std::array<int, 3> streams;
  std::array<int, 2> lifeline;
  int error_number = 0;
};

// The server holds both ends of a pipe. When it closes either one, or dies, the kernel signals the
// owner of the other: this child, with SIGKILL. PR_SET_PDEATHSIG would not do, because AppArmor
// clears it when exec attaches a profile, as it does for sbx-exec.
bool tie_to_lifeline(int end) {
  return fcntl(end, F_SETOWN, getpid()) == 0 && fcntl(end, F_SETSIG, SIGKILL) == 0 &&
         fcntl(end, F_SETFL, O_ASYNC) == 0;
}

// Runs in the server's memory until exec, so it makes system calls and nothing else.
__attribute__((no_sanitize("address"))) int become_child(void* argument) {
  ChildSetup& setup = *static_cast<ChildSetup*>(argument);
  sigset_t none;
  sigemptyset(&none);
  if (tie_to_lifeline(setup.lifeline[0]) && tie_to_lifeline(setup.lifeline[1]) && setsid() >= 0 &&
      dup2(setup.streams[0], STDIN_FILENO) >= 0 && dup2(setup.streams[1], STDOUT_FILENO) >= 0 &&
      dup2(setup.streams[2], STDERR_FILENO) >= 0 && sigprocmask(SIG_SETMASK, &none, nullptr) == 0) {
    execv(setup.arguments[0], setup.arguments);
  }
  setup.error_number = errno;
  return 127;
}

}  // namespace

Child::Child(const std::vector<std::string>& arguments, int output, int errors)
    : lifeline_(make_pipe()) {
  const std::vector<char*> pointers = c_strings(arguments);
  const Fd nothing = open_file(AT_FDCWD, "/dev/null", O_RDONLY);
  ChildSetup setup{.arguments = pointers.data(),
                   .streams = {nothing.get(), output, errors},
                   .lifeline = {lifeline_.read_end.get(), lifeline_.write_end.get()}};

  // As posix_spawn does it, which has no step for the lifeline. No page table is copied.
  alignas(16) std::array<char, 32768> stack{};
  int process = -1;
  pid_ = check(clone(become_child, stack.data() + stack.size(),
                     CLONE_VM | CLONE_VFORK | CLONE_PIDFD | SIGCHLD, &setup, &process),
               "start {}", arguments.front());
  process_.reset(process);
  if (setup.error_number != 0) {
    wait();
    fail_step("execute " + arguments.front(), setup.error_number);
  }
}

Child::~Child() {
  if (pid_ < 0) return;
  send(SIGKILL);
  wait();
}

void Child::send(int signal) const {
  if (pid_ > 0) kill(pid_, signal);
}

int Child::wait() {
  int status = SIGKILL;
  if (pid_ > 0) TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
  pid_ = -1;
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

}  // namespace sbx::serve
