#include "launcher/cancellation.hpp"

#include <sys/signalfd.h>

#include <utility>
#include <vector>

#include "base/failure.hpp"

namespace sbx {
namespace {

void set_disposition(int signal, sighandler_t handler) {
  struct sigaction action {};
  action.sa_handler = handler;
  sigaction(signal, &action, nullptr);
}

}  // namespace

CancelSignals::CancelSignals() {
  sigemptyset(&signals_);
  sigaddset(&signals_, SIGINT);
  sigaddset(&signals_, SIGTERM);
  struct sigaction hang_up {};
  sigaction(SIGHUP, nullptr, &hang_up);
  if (hang_up.sa_handler != SIG_IGN) sigaddset(&signals_, SIGHUP);  // else we run under nohup
  check(sigprocmask(SIG_BLOCK, &signals_, nullptr), "block signals");
  pending_ = Fd(check(signalfd(-1, &signals_, SFD_CLOEXEC | SFD_NONBLOCK), "watch for signals"));

  set_disposition(SIGCHLD, SIG_DFL);  // ignored, it would take our children's statuses
  set_disposition(SIGPIPE, SIG_IGN);
  set_disposition(SIGXFSZ, SIG_IGN);
}

int CancelSignals::take() const {
  signalfd_siginfo signal{};
  return read(pending_.get(), &signal, sizeof signal) > 0 ? static_cast<int>(signal.ssi_signo) : 0;
}

void CancelSignals::restore() const { sigprocmask(SIG_UNBLOCK, &signals_, nullptr); }

void CancelSignals::die_of_any_during(const std::function<void()>& step) const {
  // Only the default action ends every wait in the kernel, but PID 1 does not have it.
  struct sigaction fatal {};
  fatal.sa_handler = getpid() == 1 ? die_of : SIG_DFL;
  std::vector<std::pair<int, struct sigaction>> callers;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    if (sigismember(&signals_, signal) != 1) continue;
    callers.push_back({signal, {}});
    sigaction(signal, &fatal, &callers.back().second);
  }
  restore();
  step();
  sigprocmask(SIG_BLOCK, &signals_, nullptr);
  for (const auto& [signal, action] : callers) {
    if (action.sa_handler != fatal.sa_handler) sigaction(signal, &action, nullptr);
  }
}

void die_of(int signal) {
  set_disposition(signal, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  kill(getpid(), signal);
  _exit(128 + signal);  // PID 1 of a container cannot die of its own signal
}

}  // namespace sbx
