#include "cli/run/run.hpp"

#include "base/hooks.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/run/arguments.hpp"
#include "cli/run/closing_line.hpp"
#include "cli/run/dry_run.hpp"
#include "cli/run/hints.hpp"
#include "cli/run/own_streams.hpp"
#include "doctor/forecast.hpp"
#include "launcher/attempt.hpp"
#include "launcher/namespace_backend.hpp"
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

void plan_run(const std::vector<std::string>& arguments, const std::string& attempt_id, Run& run) {
  using enum ErrorCode;
  RunRequest& request = run.request;
  failing_as(kUsage, [&] { parse_run_arguments(arguments, request); });
  if (!request.report.empty()) check_report_path(request.report, request.destination);
  Profile& profile =
      run.profile.emplace(failing_as(kProfileInvalid, [&] { return load_profile(request); }));
  if (hooks::weakened("limits")) lift_limits_for_test(profile.limits);
  run.runtime.pin(profile.runtime, attempt_id);
  run.planned = make_plan(profile, request, state_directory_path(), run.runtime.trees());
  for (std::string* own : {&request.report, &request.log}) {
    if (own->empty() || !would_destroy(*own, own == &request.log, run.planned->plan)) continue;
    fail(kWouldOverwrite, "{} {} would replace an input or the profile; choose another name",
         own == &request.log ? "--log" : "--report", escaped(std::exchange(*own, "")));
  }
  if (request.backend != "vm") return;
  run.machine_plan = failing_as(
      kVmUnavailable, [&] { return vm::plan_machine(profile, run.runtime.trees(), *run.planned); });
}

// Does `step` of what comes before the attempt, also after an earlier one has failed.
void or_refuse(AttemptResult& result, const std::function<void()>& step) try {
  step();
} catch (const std::exception& error) {
  result.note(Failure::from(error));
  result.outcome = {.workload = WorkloadOutcome::kStartFailure,
                    .stop_proved = true,
                    .cleanup = CleanupOutcome::kVerified,
                    .refusal = exit_code_of(result.failures.front().code())};
}

AttemptSetup setup_of(const Run& run, const std::string& attempt_id) {
  AttemptSetup setup{.plan = run.planned->plan,
                     .make_backend = NamespaceBackend::make,
                     .attempt_id = attempt_id,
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

// Nothing here waits for a reader.
void save_report(const Run& run, const Console& console, AttemptResult& result, Journal* journal) {
  result.or_fail_late([&] { console.require_written(); });
  const std::string& path = run.request.report;
  if (path.empty() || is_stream(path)) return;
  const auto announce = [&](const std::string& directory) {
    try {
      if (journal != nullptr) journal->note_temporaries({directory});
    } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): just what the report must tell
    }
  };
  result.or_fail_late([&] {
    prepare_report_path(path, run.request.destination);
    write_report_file(path, report_text(run, result), result.attempt_id, announce);
  });
}

AttemptResult attempt_run(const Run& run, const std::string& attempt_id, Console& console,
                          const CancelSignals& signals) {
  if (run.request.verbose) console.say(run.planned->interpreter_note);
  const Nanoseconds planned_at = now();
  AttemptSetup setup = setup_of(run, attempt_id);
  setup.on_started = [&](const AttemptResult& result) {
    console.send_event(started_event(result));
  };
  setup.on_closed = std::bind_front(save_report, std::cref(run), std::cref(console));
  AttemptResult result = run_attempt(setup, console, signals);
  result.timeline.emplace(result.timeline.begin(), "plan", planned_at);
  result.timeline.emplace_back("record", now());
  return result;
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
  Run run;
  const RunRequest& request = run.request;
  AttemptResult result{.attempt_id = new_attempt_id()};
  const Outcome& outcome = result.outcome;
  Fd log;
  or_refuse(result, [&] { plan_run(arguments, result.attempt_id, run); });
  or_refuse(result, [&] {
    if (!request.status_fd.empty()) console.send_events_to(writable_descriptor(request.status_fd));
  });
  if (request.dry_run && result.failures.empty()) {
    signals.restore();
    const std::string machine =
        run.machine_plan ? vm::describe_machine(run.machine_plan->machine) + "; around it " : "";
    print_plan(*run.profile, *run.planned, machine + forecast_enforcement(run.planned->plan));
    return 0;
  }
  or_refuse(result, [&] {
    if (!request.log.empty()) log = open_log(request.log, request.destination);
    if (log) console.log_to(log.get());
  });
  if (result.failures.empty()) {
    result = attempt_run(run, result.attempt_id, console, signals);
  } else {
    save_report(run, console, result, nullptr);
  }

  const bool cancelled = outcome.cancelled_by != 0;
  wait_for_reader(console, signals, cancelled);
  if (!request.report.empty() && is_stream(request.report)) {
    signals.restore();
    result.or_fail_late([&] { write_report_stream(request.report, report_text(run, result)); });
  }
  if (request.verbose) console.say(timeline_text(result, started));
  for (const Hint& hint : hints_for(run, result)) {
    if (!hint.in_closing_line) console.say(hint.message);
  }
  const int exit_code = exit_code_of(outcome);
  if (exit_code != 0 || !request.quiet) {
    console.say(closing_line(run, result),
                exit_code == 0 ? Console::Tone::kGood : Console::Tone::kBad);
  }
  console.send_event(closed_event(result));
  wait_for_reader(console, signals, cancelled);
  if (const int signal = fatal_signal_of(outcome); signal != 0) die_of(signal);
  return exit_code;
}

}  // namespace sbx
