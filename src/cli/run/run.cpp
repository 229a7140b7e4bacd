#include "cli/run/run.hpp"

#include "base/hooks.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/run/arguments.hpp"
#include "cli/run/closing_line.hpp"
#include "cli/run/dry_run.hpp"
#include "cli/run/explanation.hpp"
#include "cli/run/report_file.hpp"
#include "doctor/forecast.hpp"
#include "launcher/attempt.hpp"
#include "launcher/vm/vm_backend.hpp"

namespace sbx {
namespace {

void lift_limits_for_test(Limits& limits) {
  constexpr int kFactor = 64;
  for (Nanoseconds* time : {&limits.wall, &limits.cpu_time, &limits.process_cpu_time})
    *time *= kFactor;
  for (std::uint64_t* amount :
       {&limits.memory, &limits.tasks, &limits.open_files, &limits.file_size, &limits.scratch,
        &limits.scratch_inodes, &limits.out, &limits.out_inodes, &limits.stdout_bytes,
        &limits.stderr_bytes}) {
    *amount *= kFactor;
  }
}

// Returns false, with the refusal in the result, if the run cannot be planned.
bool plan_run(const std::vector<std::string>& arguments, Run& run) {
  try {
    parse_run_arguments(arguments, run.request);
    std::string& report = run.request.report;
    if (!report.empty()) check_report_path(report, run.request.destination);
    run.profile = load_profile(run.request);
    run.runtime.pin(run.profile->runtime, run.result.attempt_id);
    run.planned = make_plan(*run.profile, run.request, state_directory_path(), run.runtime.trees());
    if (!report.empty() && report_would_destroy(report, run.planned->plan)) {
      fail("--report {} would replace an input or the profile; choose another name",
           escaped(std::exchange(report, "")));
    }
    if (hooks::weakened("limits")) lift_limits_for_test(run.planned->plan.limits);
    if (run.request.backend == "vm")
      run.machine_plan = vm::plan_machine(*run.profile, run.runtime.trees(), *run.planned);
    return true;
  } catch (const std::exception& failure) {
    const auto* command = dynamic_cast<const CommandFailure*>(&failure);
    run.result.error = failure.what();
    run.result.outcome = {.workload = WorkloadOutcome::kStartFailure,
                          .stop_proved = true,
                          .cleanup = CleanupOutcome::kVerified,
                          .refusal = command != nullptr ? command->exit_code() : kExitRefused};
    return false;
  }
}

AttemptSetup setup_of(const Run& run) {
  AttemptSetup setup{.plan = run.planned->plan,
                     .make_backend = make_namespace_backend,
                     .profile_name = run.profile->name,
                     .description = {{"backend", run.request.backend},
                                     {"profile", run.profile->name},
                                     {"profile_sha256", run.profile->sha256},
                                     {"executable", run.planned->executable}},
                     .alert_command = run.profile->alert_command};
  if (run.machine_plan) {
    const vm::Machine& machine = run.machine_plan->machine;
    setup.make_backend = vm::vm_backend(*run.machine_plan);
    setup.description.emplace_back("vm_image", "sha256:" + machine.image.digest);
    setup.description.emplace_back("vm_accel", std::string(machine.accelerator()));
  }
  run.runtime.attend(setup);
  return setup;
}

// For what goes wrong after the attempt has closed. It changes no outcome, only our exit code.
template <typename Action>
void or_fail_late(Run& run, Action action) {
  try {
    action();
  } catch (const Failure& failure) {
    std::string& error = run.result.error;
    if (error != failure.what())
      error += formatted("{}{}", error.empty() ? "" : "; then: ", failure.what());
    if (run.result.outcome.refusal == 0) run.result.outcome.refusal = kExitRefused;
  }
}

void require_output_written(Console& console) {
  for (const Sink* sink : {&console.output(), &console.errors()}) {
    if (sink->error() != 0) fail_step("write the job's output", sink->error());
  }
}

void save_report(const Run& run, std::optional<Attempt>& attempt) {
  prepare_report_path(run.request.report, run.request.destination);
  write_report_file(run.request.report, report_text(run), run.result.attempt_id,
                    [&](const std::string& directory) {
                      try {
                        if (attempt) attempt->announce_temporary_in(directory);
                      } catch (const Failure&) {  // NOLINT(bugprone-empty-catch)
                        // A journal that cannot be written is just what the report must tell.
                      }
                    });
}

// A signal that comes after delivery began is too late, and must not make a finished run look
// cancelled. Only a reader that has stalled gives it back its power.
void wait_for_reader(Console& console, const CancelSignals& signals, bool cancelled) {
  if (console.flush(now() + kSecond / 2) || cancelled) return;
  signals.restore();
  console.flush(now() + kLongestDuration);
}

std::string timeline_text(const AttemptResult& result, Nanoseconds started) {
  std::vector<std::string> phases;
  for (const auto& [phase, ended] : result.timeline) {
    phases.push_back(
        formatted("{} {:.2f}", phase, static_cast<double>(ended - started) / kMillisecond));
    started = ended;
  }
  return "timeline in ms: " + join(phases, ", ");
}

}  // namespace

int run_command(const std::vector<std::string>& arguments) {
  const Nanoseconds started = now();
  const CancelSignals signals;
  Console console;
  Run run{.result = {.attempt_id = new_attempt_id()}};
  const Outcome& outcome = run.result.outcome;

  std::optional<Attempt> attempt;
  if (plan_run(arguments, run)) {
    if (run.request.dry_run) {
      signals.restore();
      const std::string machine =
          run.machine_plan ? vm::describe_machine(run.machine_plan->machine) + "; around it " : "";
      print_plan(*run.profile, *run.planned, machine + forecast_enforcement(run.planned->plan));
      return 0;
    }
    if (run.request.verbose) console.say(run.planned->interpreter_note);
    run.result.timeline.emplace_back("plan", now());
    attempt.emplace(setup_of(run), run.result, console, signals).run();
  }

  // Nothing up to here waits for the reader of our output.
  const std::string& report = run.request.report;
  const bool report_is_stream = !report.empty() && is_report_stream(report);
  or_fail_late(run, [&] { require_output_written(console); });
  if (!report.empty() && !report_is_stream) or_fail_late(run, [&] { save_report(run, attempt); });
  if (attempt) or_fail_late(run, [&] { attempt->release_slot(); });
  run.result.timeline.emplace_back("record", now());

  const bool cancelled = outcome.cancelled_by != 0;
  wait_for_reader(console, signals, cancelled);
  if (report_is_stream) {
    signals.restore();
    or_fail_late(run, [&] { write_report_stream(report, report_text(run)); });
  }
  if (run.request.verbose) console.say(timeline_text(run.result, started));
  for (const std::string& line : explain(run)) console.say(line);
  const int exit_code = exit_code_of(outcome);
  if (exit_code != 0 || !run.request.quiet) {
    console.say(closing_line(run), exit_code == 0 ? Console::Tone::kGood : Console::Tone::kBad);
  }
  wait_for_reader(console, signals, cancelled);
  if (const int signal = fatal_signal_of(outcome); signal != 0) die_of(signal);
  return exit_code;
}

}  // namespace sbx
