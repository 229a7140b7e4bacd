#include "launcher/vm/vm_backend.hpp"

#include <sys/random.h>

#include "base/hooks.hpp"
#include "base/text.hpp"
#include "launcher/export/export_run.hpp"
#include "launcher/vm/conversation.hpp"
#include "launcher/vm/volumes.hpp"
#include "sandbox/watchdog.hpp"

namespace sbx::vm {
namespace {

std::string fresh_seed() {
  std::string seed(64, '\0');
  check(getrandom(seed.data(), seed.size(), 0), "make the guest's seed");
  return seed;
}

class VmBackend : public Backend {
  using Phase = Testimony::Phase;
  using Wait = Session::Wait;

 public:
  VmBackend(AttemptContext& context, const MachinePlan& machine_plan)
      : context_(context),
        plan_(context.plan),
        result_(context.result),
        machine_plan_(machine_plan),
        machine_(machine_plan.machine) {}

  void start() override {
    const Nanoseconds deadline = context_.deadline_for(plan_.budgets.setup);
    verify_image(machine_.image);
    facts_ = &result_.machine.emplace(MachineFacts{.image = "sha256:" + machine_.image.digest,
                                                   .emulated = machine_.emulated(),
                                                   .restored = machine_.restores()});
    InputVolume input = write_input_volume(machine_plan_, deadline);
    result_.inputs = std::move(input.inputs);
    output_ = empty_volume(kVolumeHeader + kLargestIndex + machine_plan_.order.output_room);
    context_.mark("image and inputs");

    monitor_ = std::make_unique<Monitor>(
        context_, machine_,
        Wiring{.input_volume = input.file.get(), .output_volume = output_.get()});
    if (!monitor_->start()) return;
    context_.mark("monitor");
    session_ = std::make_unique<Session>(context_, *monitor_);
    hooks::reach("vm.boot");
    if (!session_->greet(machine_, deadline)) return;
    context_.mark(machine_.restores() ? "restore" : "boot");

    session_->send(FrameType::kStart, encode(Start{fresh_seed(), read_clock(CLOCK_REALTIME),
                                                   input.order_offset, input.order_length}));
    hooks::reach("vm.start");
    await_job(deadline);
  }

  void supervise() override {
    hooks::reach("launcher.supervise");
    export_ = std::make_unique<ExportRun>(context_, monitor_->identity(), "__exporter");
    const Nanoseconds started = now();
    export_->prepare();
    context_.prepare_delivery();
    const Wait wait = await_end(started);
    if (guest().ended()) {
      take_end(*guest().ended());
    } else if (guest().refused()) {
      take_refusal(*guest().refused());
    } else {
      result_.usage.wall = now() - started;
      end_without_guest(wait);
    }
  }

  void prove_stop() override {
    if (!monitor_) return;
    monitor_->prove_stopped();
    const AttemptResult& monitor = monitor_->result();
    facts_->monitor = monitor.enforcement;
    facts_->monitor_usage = monitor.usage;
    facts_->console_log = monitor.stdout_log;
    facts_->monitor_log = monitor.stderr_log;
    if (!session_) return;
    session_->settle();
    count_logs();
  }

  void export_files() override {
    hooks::reach("launcher.seal");
    export_->run(export_order_for(plan_, false), seal_volume(output_.get()).get());
  }

  void release() override {
    if (export_) export_->end();
    hooks::reach("launcher.release_storage");
    output_.reset();
    if (monitor_) monitor_->release();
  }

  [[nodiscard]] int spool() const override { return export_ ? export_->spool() : -1; }

 private:
  [[nodiscard]] const Testimony& guest() const { return session_->guest(); }
  [[nodiscard]] int cancelled_by() const { return context_.lifecycle.outcome().cancelled_by; }

  void await_job(Nanoseconds deadline) {
    const Wait wait = session_->serve_until(
        [&] { return guest().phase() > Phase::kAwake || cancelled_by() != 0; }, deadline);
    if (const auto& running = guest().running()) {
      facts_->executable = running->executable;
      result_.enforcement = running->enforcement;
      const Enforcement host = monitor_->result().enforcement.value_or(Enforcement{});
      result_.enforcement->host_uid = host.host_uid;
      result_.enforcement->host_groups = host.host_groups;
      context_.lifecycle.on({Event::Kind::kStarted});
    } else if (guest().refused()) {
      take_refusal(*guest().refused());
    } else if (wait != Wait::kDone) {
      session_->give_up(wait, "before the job ran",
                        wait == Wait::kTimeIsUp ? "raise lifecycle.setup" : "");
    }
  }

  // The guest holds the limits, and has half of lifecycle.stop to say so. Then the host does.
  Wait await_end(Nanoseconds started) {
    const Nanoseconds slack = plan_.budgets.stop / 2;
    const Nanoseconds overdue = started + plan_.limits.wall + slack;
    const auto is_over = [&] { return guest().phase() > Phase::kRunning || overflow_stops(); };
    const Wait wait =
        session_->serve_until([&] { return is_over() || cancelled_by() != 0; }, overdue);
    if (wait != Wait::kDone || is_over()) return wait;
    session_->send(FrameType::kCancel, encode(cancelled_by()));
    return session_->serve_until(is_over, std::min(overdue, now() + kCancelGrace + slack));
  }

  void take_refusal(const Refused& refused) {
    result_.error = "in the guest: " + escaped(refused.message);
    if (guest().running() && refused.exit_code == kExitRefused) throw Failure(result_.error);
    context_.lifecycle.on({Event::Kind::kNotStarted, refused.exit_code});
  }

  void take_end(const Ended& ended) {
    result_.usage = ended.usage;
    result_.denials = ended.denials;
    for (const Limit limit : ended.limits_hit) result_.limits_hit.add(limit);
    // A job has no success, and so no export, before the last of it has arrived.
    const Wait wait = await_rest(ended);
    if (ended.limit != Limit::kNone) reach(ended.limit);
    const bool stands = ended.limit != Limit::kNone || cancelled_by() != 0;
    if (!stands && guest().refused()) fail("in the guest: {}", escaped(guest().refused()->message));
    if (!stands && wait != Wait::kDone) {
      session_->give_up(wait, "before the job's output had arrived",
                        wait == Wait::kTimeIsUp ? "raise lifecycle.export" : "");
    }
    context_.lifecycle.on(
        {ended.signalled ? Event::Kind::kKilled : Event::Kind::kExited, ended.status});
  }

  // The logs travel apart from the control channel, and the volume is written after EXIT.
  Wait await_rest(const Ended& ended) {
    hooks::reach("vm.collect");
    const int cancelled_before = cancelled_by();
    const auto has_arrived = [&] {
      return guest().phase() == Phase::kComplete &&
             session_->stdout_log().bytes >= ended.stdout_log.bytes &&
             session_->stderr_log().bytes >= ended.stderr_log.bytes;
    };
    const bool stopped = cancelled_before != 0 || ended.limit != Limit::kNone;
    return session_->serve_until(
        [&] { return has_arrived() || guest().refused() || cancelled_by() != cancelled_before; },
        context_.deadline_for(stopped ? plan_.budgets.stop / 2 : plan_.budgets.exporting));
  }

  void end_without_guest(Wait wait) {
    if (overflow_stops()) return count_logs();
    if (cancelled_by() != 0) return;
    const Limit envelope = monitor_->finish().value_or(Finish{}).limit;
    if (wait == Wait::kTimeIsUp || envelope == Limit::kWall) return reach(Limit::kWall);
    if (envelope == Limit::kNone) session_->give_up(wait, "while the job ran", "");
    facts_->envelope_reached = true;
    reach(envelope);
  }

  void reach(Limit limit) {
    result_.limits_hit.add(limit);
    context_.lifecycle.on({.kind = Event::Kind::kLimitReached, .limit = limit});
  }

  // Only a guest that ignores its caps makes the host's own overflow.
  [[nodiscard]] bool overflow_stops() const {
    return plan_.limits.on_overflow == Limits::Overflow::kStop &&
           (session_->stdout_log().truncated || session_->stderr_log().truncated);
  }

  void count_logs() {
    const Ended ended = guest().ended().value_or(Ended{});
    const auto count = [&](LogCount log, const LogCount& claimed, Limit limit) {
      log.truncated = log.truncated || claimed.truncated;
      if (log.truncated) result_.limits_hit.add(limit);
      if (log.truncated && plan_.limits.on_overflow == Limits::Overflow::kStop) reach(limit);
      return log;
    };
    result_.stdout_log = count(session_->stdout_log(), ended.stdout_log, Limit::kStdout);
    result_.stderr_log = count(session_->stderr_log(), ended.stderr_log, Limit::kStderr);
  }

  AttemptContext& context_;
  const Plan& plan_;
  AttemptResult& result_;
  const MachinePlan& machine_plan_;
  const Machine& machine_;
  MachineFacts* facts_ = nullptr;  // in result_
  Fd output_;
  std::unique_ptr<Monitor> monitor_;
  std::unique_ptr<Session> session_;
  std::unique_ptr<ExportRun> export_;
};

}  // namespace

BackendFactory vm_backend(const MachinePlan& machine_plan) {
  return [&machine_plan](AttemptContext& context) {
    return std::make_unique<VmBackend>(context, machine_plan);
  };
}

}  // namespace sbx::vm
