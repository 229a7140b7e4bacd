#include "guest/guest_init.hpp"

#include <linux/random.h>
#include <sys/ioctl.h>

#include "base/text.hpp"
#include "guest/boot.hpp"
#include "guest/guest_plan.hpp"
#include "guest/host_link.hpp"
#include "guest/pack_out.hpp"
#include "launcher/cpus.hpp"
#include "launcher/spawn/sandbox.hpp"

namespace sbx::vm {
namespace {

// Every guest that is restored from a snapshot wakes with the same generator and the same time.
void set_apart_from_snapshot(const Start& start) {
  const Fd generator = open_file(AT_FDCWD, "/dev/urandom", O_WRONLY);
  write_all(generator.get(), start.seed, "the seed");
  check(ioctl(generator.get(), RNDRESEEDCRNG), "reseed the random generator");
  const timespec time = to_timespec(start.time_of_day);
  check(clock_settime(CLOCK_REALTIME, &time), "set the clock");
}

// What a snapshot holds of the image, no attempt has to read from the disk.
void warm_page_cache() {
  run_host_program({"/usr/bin/python3", "-Ic", "import csv, datetime, decimal, json, pathlib, re"},
                   {}, -1, 60 * kSecond);
}

JobOrder read_job_order(int volume, const Start& start) {
  std::string bytes(start.order_length, '\0');
  check(lseek(volume, static_cast<off_t>(start.order_offset), SEEK_SET), "find the order");
  bytes.resize(read_up_to(volume, bytes));
  return decode<JobOrder>(bytes);
}

Ended how_it_ended(const Outcome& outcome, const AttemptResult& result) {
  Ended ended{.signalled = !outcome.exit_code,
              .status = outcome.exit_code.value_or(outcome.signal.value_or(SIGKILL)),
              .limit = outcome.limit,
              .usage = result.usage,
              .denials = result.denials,
              .stdout_log = result.stdout_log,
              .stderr_log = result.stderr_log};
  for (std::size_t number = 0; number < kLimitKeys.size(); ++number) {
    const auto limit = static_cast<Limit>(number);
    if (result.limits_hit.has(limit)) ended.limits_hit.push_back(limit);
  }
  return ended;
}

// Its constructor runs before the snapshot, and knows nothing of any attempt.
class GuestInit {
 public:
  GuestInit()
      : ports_(boot_guest()),
        host_(ports_.control.get(), ports_.input.get()),
        console_(ports_.output.get(), ports_.errors.get()),
        state_(kGuestState),
        journal_(Journal::create(state_, {.attempt_id = "guest"}, "")) {}

  void serve_one_job() {
    const Start start = host_.await_start();
    try {
      set_apart_from_snapshot(start);
      // Opened only now, so that the snapshot holds no cached block of it.
      Fd volume = open_file(AT_FDCWD, kInputDisk, O_RDONLY);
      const JobOrder order = read_job_order(volume.get(), start);
      const Planned planned = plan_in_guest(order, volume.get());
      sandbox_.staged_inputs = std::move(volume);
      run(order, planned);
    } catch (const std::exception& failure) {
      const auto* command = dynamic_cast<const CommandFailure*>(&failure);
      const Refused refused{command != nullptr ? command->exit_code() : kExitRefused,
                            std::string(failure.what()).substr(0, kLongestRefusal)};
      host_.send(FrameType::kError, encode(refused));
    }
  }

 private:
  void run(const JobOrder& order, const Planned& planned) {
    const Plan& plan = planned.plan;
    Lifecycle lifecycle(plan.export_rules.when);
    AttemptResult result{.attempt_id = "job"};
    AttemptContext context{.plan = plan,
                           .lifecycle = lifecycle,
                           .result = result,
                           .journal = journal_,
                           .console = console_,
                           .signals = signals_,
                           .cpus = CallerCpus().set_of({0, plan.limits.cpus}),
                           .hard_deadline = now() + plan.budgets.deadline,
                           .cancelled = [&] { return cancelled(lifecycle); },
                           .record_start = [] {}};
    host_.start_listener();
    if (!start_sandbox(context, sandbox_) || !result.enforcement) fail("the job was cancelled");
    lifecycle.on({Event::Kind::kStarted});
    host_.send(FrameType::kStatus, encode(Running{planned.executable, *result.enforcement}));

    supervise_sandbox(context, sandbox_, nullptr);
    prove_sandbox_stopped(context, sandbox_);
    lifecycle.on({Event::Kind::kStopProved});
    const Outcome outcome = lifecycle.outcome();
    if (outcome.refusal != 0) throw CommandFailure(outcome.refusal, result.error);
    Ended ended = how_it_ended(outcome, result);
    ended.input_taken = host_.stop_listener();
    host_.send(FrameType::kExit, encode(ended));

    console_.flush(context.hard_deadline);
    if (lifecycle.next() == Step::kExport) {
      pack_out(sandbox_.out.get(), order, open_file(AT_FDCWD, kOutputDisk, O_WRONLY).get());
    }
    host_.send(FrameType::kStatus);
  }

  int cancelled(Lifecycle& lifecycle) const {
    if (const int signal = signals_.take()) lifecycle.on({Event::Kind::kCancelled, signal});
    return lifecycle.outcome().cancelled_by;
  }

  GuestPorts ports_;
  HostLink host_;
  Console console_;
  CancelSignals signals_;
  StateDirectory state_;
  Journal journal_;
  Sandbox sandbox_;
};

}  // namespace

int guest_main(const std::vector<std::string>& arguments) {
  // It mounts over / and disables module loading, which must never happen to a host.
  if (getpid() != 1 || !try_status(AT_FDCWD, "/modules") || try_status(AT_FDCWD, "/proc")) {
    fail("only a guest's kernel starts this role");
  }
  GuestInit init;
  if (arguments == std::vector<std::string>{"--warm"}) warm_page_cache();
  init.serve_one_job();
  for (;;) pause();
}

}  // namespace sbx::vm
