#include "serve/runner/attempt.hpp"

#include <csignal>

#include "base/failure.hpp"
#include "base/text.hpp"

namespace sbx::serve {
namespace {

constexpr Milliseconds kLauncherGrace = 30'000;

}  // namespace

Attempt::Attempt(const Services& services, const Assignment& assignment)
    : services_(services),
      lease_(assignment.lease),
      runtime_(assignment.submission.runtime),
      profile_(services.catalog.profile(assignment.submission.profile)) {
  const Submission& job = assignment.submission;
  // Checked again here, or a long queue could store results far beyond the quota.
  if (assignment.over_quota) refuse(Status::kTooLarge, "your storage quota is used up");
  if (profile_ == nullptr) refuse(Status::kForbidden, "the profile is no longer offered");
  const std::optional<Pin> pin = services.catalog.pin(*profile_, job);
  if (!pin) refuse(Status::kConflict, "the runtime has changed since the job was submitted");
  pinned_executable_ = pin->executable;

  services.files.create(lease_.attempt_id);
  RunOrder order{.profile = profile_->source,
                 .settings = pin->settings,
                 .inputs = {stage(assignment.script, script_name(runtime_))},
                 .allowlist = job.allowlist,
                 .bundle = job.bundle,
                 .command = {runtime_, script_name(runtime_)}};
  for (const StoredFile& input : assignment.inputs) {
    order.inputs.push_back(stage(input, input.facts.name));
  }
  launcher_ = services.tool.launch(services.files, lease_.attempt_id, order);
}

bool Attempt::overdue() const { return age() > profile_->deadline + kLauncherGrace; }

void Attempt::cancel() {
  if (!std::exchange(cancelled_, true)) launcher_->send(SIGTERM);
}

std::optional<Result> Attempt::collect() {
  launcher_->wait();
  if (found_no_slot(services_.files, lease_.attempt_id)) return std::nullopt;
  const RunReport report = read_report(services_.files, lease_.attempt_id);
  if (!pinned_executable_.empty() && !report.executable.empty() &&
      report.executable != pinned_executable_) {
    services_.catalog.forget_interpreter(runtime_);
    fail("it ran on {}, which is not the pinned interpreter", escaped(report.executable));
  }

  Result result{.outcome = report.outcome};
  if (!report.error_code.empty()) {
    log("{}: {}: {}", lease_.job_id, report.error_code, report.advice);
    result.outcome.error = "the sandbox refused or failed; the operator's log has the cause";
  }
  for (const FileFacts& stream : report.logs) {
    if (stream.length > 0 || stream.truncated) result.logs.push_back(job_log(stream));
  }
  if (result.outcome.deliverable()) {
    for (const FileFacts& file : report.artifacts)
      result.artifacts.push_back(verified_artifact(file));
  }
  return result;
}

// Returns the value for --in.
std::string Attempt::stage(const StoredFile& file, const std::string& name) const {
  const Fd copy = services_.files.create_file(lease_.attempt_id, "in/" + name);
  for (Bytes offset = 0; offset < file.facts.length;) {
    const std::string bytes = services_.records.read(file, offset, 256 * kKibibyte);
    if (bytes.empty()) fail("{} is not whole in the database", file.id);
    write_all(copy.get(), bytes, "an input");
    offset += std::ssize(bytes);
  }
  return formatted("{}:{}", services_.files.path_of(lease_.attempt_id, "in/" + name), name);
}

NewFile Attempt::verified_artifact(const FileFacts& facts) const {
  Fd file = services_.files.try_open_file(lease_.attempt_id, "out/" + facts.name);
  if (!file || status_of(file.get()).st_size != facts.length ||
      sha256_of_file(file.get()) != facts.sha256) {
    fail("the artifact {} differs from the report", escaped(facts.name));
  }
  return {facts, std::move(file)};
}

// The file is shorter than the report says if the disk filled up.
NewFile Attempt::job_log(const FileFacts& facts) const {
  NewFile log{facts, services_.files.try_open_file(lease_.attempt_id, facts.name)};
  check(log.content.get(), "open the job's {}", facts.name);
  if (const Bytes size = status_of(log.content.get()).st_size; size < facts.length) {
    log.facts = {.name = facts.name, .length = size, .truncated = true};
  }
  return log;
}

}  // namespace sbx::serve
