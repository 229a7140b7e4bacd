#include "selftest/child.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/process/c_strings.hpp"
#include "base/process/process_stat.hpp"
#include "base/text.hpp"

namespace sbx::selftest {
namespace {

volatile std::sig_atomic_t noted_signal = 0;

std::optional<Descendant> describe_process(int proc, const std::string& pid) {
  const auto stat = read_process_stat(proc, amount(pid));
  if (!stat) return std::nullopt;
  return Descendant{.pid = static_cast<pid_t>(amount(pid)),
                    .parent = static_cast<pid_t>(stat->parent),
                    .zombie = stat->state == 'Z'};
}

}  // namespace

void note_interruptions() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    (void)std::signal(number, [](int received) { noted_signal = received; });
  }
  // However the caller left them: children must be waited for, and must hear SIGTERM.
  (void)std::signal(SIGCHLD, SIG_DFL);
  sigset_t none{};
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

int interruption() { return noted_signal; }

Child::Child(const std::function<void()>& body) : pid_(check(fork(), "fork")) {
  if (pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    try {
      body();
      _exit(0);
    } catch (const std::exception& error) {
      try_write_all(STDERR_FILENO, formatted("sbx-exec: {}\n", error.what()));
      _exit(1);
    }
  }
  handle_ = Fd(syscall(SYS_pidfd_open, pid_, 0));
}

Child::~Child() {
  send(SIGTERM);
  if (ended(60 * kSecond)) return;
  send(SIGKILL);
  ended(60 * kSecond);
}

bool Child::ended(Nanoseconds wait) {
  if (status_) return true;
  pollfd watched{.fd = handle_.get(), .events = POLLIN};
  const timespec timeout = to_timespec(wait);
  while (ppoll(&watched, 1, &timeout, nullptr) < 0 && errno == EINTR) continue;
  int status = 0;
  if (waitpid(pid_, &status, WNOHANG) == pid_) status_ = status;
  return status_.has_value();
}

std::string Child::ending() const {
  if (!status_) return "running";
  if (WIFEXITED(*status_)) return std::to_string(WEXITSTATUS(*status_));
  const char* name = sigabbrev_np(WTERMSIG(*status_));
  return formatted("SIG{}", name != nullptr ? name : "RT");
}

void Child::send(int signal_number) const {
  if (!status_) kill(pid_, signal_number);  // not reaped, so the pid is still this child's
}

void become_tool(Words arguments, int input, int output, int errors) {
  arguments.insert(arguments.begin(), "sbx-exec");
  check(dup2(input, STDIN_FILENO), "redirect input");
  check(dup2(output, STDOUT_FILENO), "redirect output");
  check(dup2(errors, STDERR_FILENO), "redirect errors");
  execv("/proc/self/exe", c_strings(arguments).data());
  fail_step("run sbx-exec again", errno);
}

std::string Descendant::name() const {
  return std::string(trim(try_read_file(AT_FDCWD, formatted("/proc/{}/comm", pid)).value_or("")));
}

std::vector<Descendant> descendants_of(pid_t ancestor) {
  std::multimap<pid_t, Descendant> by_parent;
  const Fd proc = open_file(AT_FDCWD, "/proc", O_RDONLY | O_DIRECTORY);
  for (const DirectoryEntry& entry : list_directory(proc.get())) {
    if (!leading_number(entry.name)) continue;
    if (const auto process = describe_process(proc.get(), entry.name))
      by_parent.emplace(process->parent, *process);
  }
  std::vector<Descendant> found;
  for (std::size_t next = 0;; ancestor = found[next++].pid) {
    while (const auto child = by_parent.extract(ancestor)) found.push_back(child.mapped());
    if (next == found.size()) return found;
  }
}

}  // namespace sbx::selftest
