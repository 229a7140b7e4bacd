#include "launcher/vm/conversation.hpp"

#include <sys/wait.h>
#include "launcher/vm/port_io.hpp"

namespace sbx::vm {
namespace {

Fd copy_of_port(int port) { return Fd(check(fcntl(port, F_DUPFD_CLOEXEC, 0), "copy a port")); }

pollfd wanted_by(const Sink& sink) {
  return {.fd = sink.backlog() > 0 ? sink.descriptor() : -1, .events = POLLOUT};
}

}  // namespace

Session::Session(AttemptContext& context, Monitor& monitor)
    : context_(context),
      monitor_(monitor),
      to_guest_(context.result.attempt_id),
      guest_(context.result.attempt_id),
      input_(monitor.port(kInputPort)),
      output_(copy_of_port(monitor.port(kOutputPort)), context.console.output(),
              context.plan.limits.stdout_bytes),
      errors_(copy_of_port(monitor.port(kErrorsPort)), context.console.errors(),
              context.plan.limits.stderr_bytes) {}

void Session::send(FrameType type, std::string payload) {
  send_to_port(monitor_.port(kControlPort), to_guest_.write(type, std::move(payload)));
}

Session::Wait Session::serve_until(const std::function<bool()>& done, Nanoseconds deadline) {
  constexpr Nanoseconds kJournalInterval = 500 * kMillisecond;  // for a cancel without a signal
  // One more round after the end, so that a launcher that was suspended still hears the guest out.
  for (bool over = false; !done();) {
    if (over) return monitor_.finish() ? Wait::kMachineEnded : Wait::kTimeIsUp;
    over = monitor_.finish() || now() >= deadline;
    serve(over ? 0 : std::min(deadline, now() + kJournalInterval));
    context_.cancelled();
  }
  return Wait::kDone;
}

void Session::serve(Nanoseconds until) {
  const bool running = guest_.phase() == Testimony::Phase::kRunning;
  const auto machine = monitor_.wanted();
  const auto input = running ? input_.wanted() : std::array<pollfd, 2>{{{-1}, {-1}}};
  // Only a running job waits for a reader that has stalled.
  const auto log = [&](const OutputRelay& relay, Port port) {
    return running ? relay.wanted() : pollfd{monitor_.port(port), POLLIN};
  };
  std::array<pollfd, 12> watched = {{{monitor_.port(kControlPort), POLLIN},
                                     log(output_, kOutputPort),
                                     log(errors_, kErrorsPort),
                                     wanted_by(context_.console.output()),
                                     wanted_by(context_.console.errors()),
                                     {context_.signals.descriptor(), POLLIN},
                                     input[0],
                                     input[1],
                                     machine[0],
                                     machine[1],
                                     machine[2],
                                     machine[3]}};
  const timespec timeout = to_timespec(until - now());
  check(TEMP_FAILURE_RETRY(ppoll(watched.data(), watched.size(), &timeout, nullptr)), "wait");

  if (watched[1].revents != 0) output_.relay();
  if (watched[2].revents != 0) errors_.relay();
  if (watched[3].revents != 0) context_.console.output().pump();
  if (watched[4].revents != 0) context_.console.errors().pump();
  input_.serve(std::span(watched).subspan<6, InputBridge::kWatched>());
  if (watched[0].revents != 0) hear_guest();
  monitor_.serve(std::span(watched).last<Monitor::kWatched>());
}

void Session::hear_guest() {
  std::string bytes(kLargestFrame, '\0');
  bytes.resize(receive_from_port(monitor_.port(kControlPort), bytes));
  guest_.feed(bytes);
}

bool Session::greet(const Machine& machine, Nanoseconds deadline) {
  send(FrameType::kHeartbeat);
  const auto cancelled = [&] { return context_.lifecycle.outcome().cancelled_by != 0; };
  const Wait wait = serve_until(
      [&] { return guest_.phase() != Testimony::Phase::kSilent || cancelled(); }, deadline);
  if (wait == Wait::kDone) return !cancelled();
  std::string advice = wait == Wait::kTimeIsUp ? "raise lifecycle.setup"
                       : machine.restores()    ? "try --set vm.snapshot=false, or a new image"
                                               : "check the keys under vm";
  if (!machine.emulated()) advice += "; if KVM does not work here, tests can use vm.accel=tcg";
  give_up(wait, "before its guest was up", advice);
}

void Session::give_up(Wait wait, std::string_view when, std::string_view advice) {
  std::string what = "time was up";
  if (const auto& finish = monitor_.finish(); finish && wait == Wait::kMachineEnded) {
    const int status = finish->wait_status;
    what = WIFEXITED(status) ? formatted("the monitor exited {}", WEXITSTATUS(status))
                             : formatted("the monitor died of signal {}", WTERMSIG(status));
    for (const Limit limit : {Limit::kMemory, Limit::kCpuTime, Limit::kTasks}) {
      if (!finish->limits_hit.has(limit)) continue;
      fail("the machine reached vm.host.{} {}; raise it", key_of(limit), when);
    }
  }
  fail("the machine stopped {}: {}{}{}{}", when, what, advice.empty() ? "" : "; ", advice,
       monitor_.last_words());
}

void Session::settle() {
  input_.settle(guest_.ended() ? guest_.ended()->input_taken : 0);
  output_.drain();
  errors_.drain();
}

}  // namespace sbx::vm
