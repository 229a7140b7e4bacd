#include <sys/wait.h>

#include <array>

#include "base/failure.hpp"
#include "base/hooks.hpp"
#include "base/text.hpp"
#include "launcher/spawn/sandbox.hpp"
#include "sandbox/watchdog.hpp"

namespace sbx {
namespace {

// Reports an overflow. Returns whether it must end the job.
bool overflow_stops(AttemptContext& context, const Sandbox& sandbox) {
  context.result.stdout_log = sandbox.output->count();
  context.result.stderr_log = sandbox.errors->count();
  bool stops = false;
  for (const auto& [log, limit] : {std::pair{context.result.stdout_log, Limit::kStdout},
                                   std::pair{context.result.stderr_log, Limit::kStderr}}) {
    if (!log.truncated) continue;
    context.result.limits_hit.add(limit);
    if (context.plan.limits.on_overflow != Limits::Overflow::kStop) continue;
    context.lifecycle.on({.kind = Event::Kind::kLimitReached, .limit = limit});
    stops = true;
  }
  return stops;
}

// Init holds the limits. This holds a later deadline of its own, in case init fails to.
class Supervisor {
 public:
  Supervisor(AttemptContext& context, Sandbox& sandbox, const std::function<void()>& while_running)
      : context_(context),
        sandbox_(sandbox),
        while_running_(while_running),
        started_(now()),
        overdue_(started_ + context.plan.limits.wall + context.plan.budgets.stop / 2) {}

  void run() {
    constexpr Nanoseconds kJournalInterval = 500 * kMillisecond;  // for a cancel without a signal
    Nanoseconds tick = started_ + kJournalInterval;
    while (!finished_) {
      // Timing out means that init had nothing to say even after the time was up, so a launcher
      // that was suspended still learns how the job ended.
      const bool was_overdue = now() >= overdue_;
      serve(std::min(tick, overdue_));
      if (finished_) break;
      if (was_overdue) return give_up();
      if (now() < tick) continue;
      tick = now() + kJournalInterval;
      pass_on_cancellation();
    }
  }

 private:
  void serve(Nanoseconds until) {
    const auto to_caller = [](const Sink& sink) {
      return pollfd{.fd = sink.backlog() > 0 ? sink.descriptor() : -1, .events = POLLOUT};
    };
    std::array<pollfd, 8> watched = {{{sandbox_.channel.get(), POLLIN},
                                      {context_.signals.descriptor(), POLLIN},
                                      {sandbox_.denied_calls.get(), POLLIN},
                                      sandbox_.input->wanted(),
                                      sandbox_.output->wanted(),
                                      sandbox_.errors->wanted(),
                                      to_caller(context_.console.output()),
                                      to_caller(context_.console.errors())}};
    const timespec timeout = to_timespec(until - now());
    check(TEMP_FAILURE_RETRY(ppoll(watched.data(), watched.size(), &timeout, nullptr)), "wait");
    const auto& [init, signal, denial, input, output, errors, caller_output, caller_errors] =
        watched;

    if (output.revents != 0) sandbox_.output->relay();
    if (errors.revents != 0) sandbox_.errors->relay();
    if (overflow_stops(context_, sandbox_)) order_stop(0);
    if (init.revents != 0) return hear_init();
    if (signal.revents != 0) pass_on_cancellation();
    if ((denial.revents & POLLIN) != 0) {
      answer_denial(sandbox_.denied_calls.get(), context_.result.denials);
    } else if (denial.revents != 0) {
      sandbox_.denied_calls.reset();  // no process has the filter any more
    }
    if (input.revents != 0) sandbox_.input->relay();
    if (caller_output.revents != 0) context_.console.output().pump();
    if (caller_errors.revents != 0) context_.console.errors().pump();
  }

  void pass_on_cancellation() {
    if (const int signal = context_.cancelled(); signal != 0) order_stop(signal);
  }

  // With a signal the job gets a grace; without, it is killed. Only the first order counts.
  void order_stop(int signal) {
    if (std::exchange(stop_ordered_, true)) return;
    sandbox_.channel.send({.type = MessageType::kStop, .signal = signal});
    overdue_ = std::min(overdue_, now() + kCancelGrace + context_.plan.budgets.stop / 2);
  }

  void hear_init() {
    const std::optional<Received> received = sandbox_.channel.receive();
    if (!received) fail("the sandbox's init died, so how the job ended is unknown");
    const Message& message = received->message;
    if (message.type == MessageType::kFinished) return take_finish(message.finish);
    if (message.type == MessageType::kUnderway) return use_the_wait();
    if (!message.at_exec) fail("the sandbox's init failed: {}", message.text.data());

    const int error_number = message.error_number;
    context_.result.error =
        formatted("cannot execute {} in the sandbox: {}{}", escaped(context_.plan.executable),
                  error_text(error_number), exec_advice(error_number));
    context_.lifecycle.on(
        {Event::Kind::kNotStarted, error_number == ENOENT ? kExitNotFound : kExitNotExecutable});
  }

  // What the export and the delivery will need is made ready while the job runs.
  void use_the_wait() {
    if (while_running_) while_running_();
    context_.prepare_delivery();
  }

  [[nodiscard]] std::string_view exec_advice(int error_number) const {
    if (error_number == ENOENT) return "; show it, or the loader that it names, with --ro PATH";
    if (error_number == ENOEXEC) return "; give it a #! line, or name its interpreter before it";
    if (error_number != EACCES) return "";
    return sandbox_.identity.borrowed ? "; root's job runs as another user, so `chmod -R o+rX` it"
                                      : "; check its mode, and process.exec";
  }

  void take_finish(const Finish& finish) {
    finished_ = true;
    context_.result.usage = finish.usage;
    context_.result.limits_hit.add(finish.limits_hit);
    Lifecycle& lifecycle = context_.lifecycle;
    if (finish.limit != Limit::kNone) {
      lifecycle.on({.kind = Event::Kind::kLimitReached, .limit = finish.limit});
    }
    lifecycle.on(WIFEXITED(finish.wait_status)
                     ? Event{Event::Kind::kExited, WEXITSTATUS(finish.wait_status)}
                     : Event{Event::Kind::kKilled, WTERMSIG(finish.wait_status)});
  }

  void give_up() {
    send_signal(sandbox_.init->pidfd(), SIGKILL);
    context_.result.usage.wall = now() - started_;
    if (!stop_ordered_) context_.result.limits_hit.add(Limit::kWall);
    context_.lifecycle.on({.kind = Event::Kind::kLimitReached, .limit = Limit::kWall});
  }

  AttemptContext& context_;
  Sandbox& sandbox_;
  const std::function<void()>& while_running_;
  Nanoseconds started_;
  Nanoseconds overdue_;
  bool stop_ordered_ = false;
  bool finished_ = false;
};

}  // namespace

void supervise_sandbox(AttemptContext& context, Sandbox& sandbox,
                       const std::function<void()>& while_running) {
  hooks::reach("launcher.supervise");
  Supervisor(context, sandbox, while_running).run();
}

void prove_sandbox_stopped(AttemptContext& context, Sandbox& sandbox) {
  if (sandbox.init && !sandbox.init->kill_and_reap(context.plan.budgets.stop)) {
    fail("the job's processes did not end within lifecycle.stop");
  }
  hooks::reach("launcher.prove_stop");
  if (!sandbox.errors) return;
  sandbox.input->settle();
  sandbox.output->drain();
  sandbox.errors->drain();
  overflow_stops(context, sandbox);
}

}  // namespace sbx
