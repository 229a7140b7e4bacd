#include "serve/runner/sandbox_tool.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"
#include "base/process/child.hpp"
#include "base/text.hpp"
#include "serve/support.hpp"

namespace sbx::serve {
namespace {

using nlohmann::json;

constexpr Nanoseconds kCommandTime = 60 * kSecond;

std::string find_sbx_exec() {
  const std::string self = try_read_link(AT_FDCWD, "/proc/self/exe").value_or("");
  const std::string search_path = caller_variable("PATH");
  std::vector<std::string_view> directories = split(search_path, ':');
  directories.insert(directories.begin(), parent_of(self));
  for (const std::string_view directory : directories) {
    std::string path = formatted("{}/sbx-exec", directory);
    const auto status = try_status(AT_FDCWD, path);
    if (status && S_ISREG(status->st_mode) && access(path.c_str(), X_OK) == 0) return path;
  }
  fail("cannot find sbx-exec; install it beside sbx-serve or on PATH");
}

void add_options(std::vector<std::string>& line, const std::string& option,
                 const std::vector<std::string>& values) {
  for (const std::string& value : values) line.insert(line.end(), {option, value});
}

// The paths have passed require_safe_name, so they hold no quote, backslash or wildcard.
std::string toml_list(const std::vector<std::string>& paths) {
  return paths.empty() ? "[]" : formatted("[\"{}\"]", join(paths, "\",\""));
}

std::string text_or_empty(const json& value) {
  return value.is_null() ? "" : value.get<std::string>();
}

Outcome read_outcome(const json& report) {
  Outcome outcome{.workload = report.at("workload_outcome"),
                  .artifacts = report.at("artifact_outcome"),
                  .cleanup = report.at("cleanup_outcome"),
                  .stop_proved = report.at("stop_proved"),
                  .delivered = report.at("delivered"),
                  .sandbox_attempt = text_or_empty(report.at("attempt_id"))};
  if (!report.at("exit_code").is_null())
    outcome.exit_code = report["exit_code"].get<std::int64_t>();
  if (outcome.workload == "SUCCESS" && (!outcome.stop_proved || outcome.exit_code != 0)) {
    outcome.workload = "UNKNOWN";
  }
  // The API has no outcome for files that nobody looked at. None was put forward, so it is EMPTY.
  const bool examined = outcome.artifacts != "NOT_EXPORTED" && outcome.artifacts != "NOT_EXAMINED";
  if (!examined) outcome.artifacts = "EMPTY";
  json details{{"artifacts_examined", examined}};
  for (const char* name : {"signal", "limit", "usage", "rejected"}) details[name] = report.at(name);
  outcome.details = details.dump();
  return outcome;
}

}  // namespace

RunReport parse_report(std::string_view text) {
  const json report = json::parse(text);
  if (report.at("schema") != "sbx.report.v1") fail("the report is not of schema sbx.report.v1");
  RunReport parsed{.outcome = read_outcome(report),
                   .executable = text_or_empty(report.at("executable")),
                   .error = text_or_empty(report.at("error"))};
  for (const char* stream : {"stdout", "stderr"}) {
    const json& counts = report.at("logs").at(stream);
    parsed.logs.push_back(
        {.name = stream, .length = counts.at("bytes"), .truncated = counts.at("truncated")});
  }
  for (const json& artifact : report.at("artifacts")) {
    parsed.artifacts.push_back({.name = artifact.at("path"),
                                .media_type = artifact.at("media_type"),
                                .sha256 = artifact.at("sha256"),
                                .length = artifact.at("length_bytes")});
  }
  return parsed;
}

SandboxTool::SandboxTool(std::string backend, std::vector<std::string> settings, std::int64_t slots)
    : program_(find_sbx_exec()),
      backend_(std::move(backend)),
      settings_(std::move(settings)),
      slots_(std::max<std::int64_t>(slots, 20)) {}

std::vector<std::string> SandboxTool::command_line(const RunOrder& order) const {
  std::vector<std::string> line{program_,    "--quiet",     "--backend", backend_,
                                "--profile", order.profile, "--out",     order.destination,
                                "--report",  order.report};
  add_options(line, "--set", {formatted("lifecycle.slots={}", slots_)});
  add_options(line, "--set", settings_);
  add_options(line, "--set", order.settings);
  // Last, so that no profile can undo them. Nothing may come from the server's own directory, and
  // --export is avoided because it would let the tenant's list raise the export limits.
  add_options(line, "--set",
              {"input.paths=[]", "input.from_args=false", "lifecycle.when_busy=refuse",
               "export.require=[]", "export.allow=" + toml_list(order.allowlist)});
  add_options(line, "--in", order.inputs);
  if (!order.bundle.empty()) add_options(line, "--bundle", {order.bundle});
  line.emplace_back("--");
  line.insert(line.end(), order.command.begin(), order.command.end());
  return line;
}

SandboxTool::Finished SandboxTool::run_to_end(const std::vector<std::string>& command_line) {
  constexpr std::size_t kMostOutput = 64 * kMebibyte;
  const Fd input = open_file(AT_FDCWD, "/dev/null", O_RDONLY);
  const Fd output = make_memory_file("output");
  const Fd errors = make_memory_file("errors");
  TiedChild child(ChildProgram{command_line, {input.get(), output.get(), errors.get()}});
  if (!child.reap(now() + kCommandTime)) {
    fail("`sbx-exec {}` did not end within {} s", command_line.at(1), kCommandTime / kSecond);
  }
  return {.code = child.wait(),
          .output = try_reread(output.get(), kMostOutput).value_or(""),
          .errors = escaped(trim(try_reread(errors.get()).value_or("")))};
}

std::string SandboxTool::ask(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), program_);
  Finished finished = run_to_end(arguments);
  if (finished.code != 0) {
    fail("`sbx-exec {}` ended with {}: {}", arguments.at(1), finished.code, finished.errors);
  }
  return std::move(finished.output);
}

ServedProfile SandboxTool::load_profile(const std::string& name, const std::string& source) const {
  std::vector<std::string> arguments{"profile", "show", source, "--json"};
  add_options(arguments, "--set", settings_);
  const json profile = json::parse(ask(arguments));
  const double deadline = profile.at("lifecycle").at("deadline");
  return {.name = name,
          .source = source,
          .max_input = profile.at("input").at("max_size"),
          .max_depth = profile.at("export").at("max_depth"),
          .deadline = static_cast<Milliseconds>(deadline * 1000),
          .read_only = profile.at("filesystem").at("read_only").get<std::vector<std::string>>(),
          .image = profile.value(in_vm() ? "vm" : "runtime", json::object()).value("image", "")};
}

std::string SandboxTool::resolve(const char* kind, const std::string& wanted) const {
  for (const json& object : json::parse(ask({kind, "list", "--json"}))) {
    const auto names = object.at("names").get<std::vector<std::string>>();
    if (object.at("reference") != wanted && std::ranges::count(names, wanted) == 0) continue;
    return object.at("revoked").get<bool>() ? "" : object.at("reference").get<std::string>();
  }
  return "";
}

// `reconcile` exits nonzero when some attempt remains, so only `status` decides.
std::vector<std::string> SandboxTool::reconcile() const {
  try {
    ask({"reconcile"});
  } catch (const Failure& failure) {
    log("{}", failure.what());
  }
  const json attempts = json::parse(ask({"status", "--json"}));
  if (!attempts.is_array()) fail("`sbx-exec status --json` printed no array");
  std::vector<std::string> unproved;
  for (const json& attempt : attempts) {
    const json& state = attempt.at("state");
    if (state != "WAITING" && state != "RUNNING") unproved.push_back(attempt.at("attempt_id"));
  }
  return unproved;
}

}  // namespace sbx::serve
