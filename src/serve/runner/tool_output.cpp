#include "serve/runner/tool_output.hpp"

#include <nlohmann/json.hpp>

#include "base/failure.hpp"

namespace sbx::serve {
namespace {

using nlohmann::json;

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

ProfileFacts parse_profile(std::string_view text, const char* image_table) {
  const json profile = json::parse(text);
  const double deadline = profile.at("lifecycle").at("deadline");
  return {.max_input = profile.at("input").at("max_size"),
          .max_depth = profile.at("export").at("max_depth"),
          .deadline = static_cast<Milliseconds>(deadline * 1000),
          .read_only = profile.at("filesystem").at("read_only").get<std::vector<std::string>>(),
          .image = profile.value(image_table, json::object()).value("image", "")};
}

std::vector<PinnedObject> parse_pinned_objects(std::string_view text) {
  std::vector<PinnedObject> objects;
  for (const json& object : json::parse(text)) {
    objects.push_back({.reference = object.at("reference"),
                       .names = object.at("names").get<std::vector<std::string>>(),
                       .revoked = object.at("revoked")});
  }
  return objects;
}

std::vector<std::string> parse_unproved_attempts(std::string_view text) {
  const json attempts = json::parse(text);
  if (!attempts.is_array()) fail("`sbx-exec status --json` printed no array");
  std::vector<std::string> unproved;
  for (const json& attempt : attempts) {
    const json& state = attempt.at("state");
    if (state != "WAITING" && state != "RUNNING") unproved.push_back(attempt.at("attempt_id"));
  }
  return unproved;
}

}  // namespace sbx::serve
