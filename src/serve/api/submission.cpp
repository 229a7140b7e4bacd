#include "serve/api/submission.hpp"

#include <algorithm>
#include <set>

#include <nlohmann/json.hpp>

#include "base/sha256.hpp"
#include "base/text.hpp"
#include "serve/problem.hpp"
#include "serve/support.hpp"

namespace sbx::serve {
namespace {

using nlohmann::json;

constexpr int kMaxNesting = 4;
constexpr int kMaxTokens = 256;  // the largest valid submission has about sixty
constexpr std::size_t kMaxText = 255;

template <typename... Args>
[[noreturn]] void invalid(fmt::format_string<const Args&...> detail, const Args&... arguments) {
  refuse<Args...>(Status::kBadRequest, detail, arguments...);
}

std::string excerpt(std::string_view text) { return escaped(text.substr(0, 64)); }

// Stops at the first sign of a body that cannot be a submission, before it costs time or memory.
json parse_bounded(std::string_view body) {
  // The parser takes a NUL for the end, and would ignore what follows.
  if (body.find('\0') != std::string_view::npos)
    invalid("the body is not JSON: it holds a NUL byte");
  int tokens = 0;
  std::vector<std::set<std::string>> open_objects;
  const auto watch = [&](int depth, json::parse_event_t event, json& value) {
    if (depth > kMaxNesting) invalid("the body is nested more deeply than a submission can be");
    if (++tokens > kMaxTokens) invalid("the body has more values than a submission can have");
    if (event == json::parse_event_t::object_start) open_objects.emplace_back();
    if (event == json::parse_event_t::object_end) open_objects.pop_back();
    if (event == json::parse_event_t::key) {
      const auto& name = value.get_ref<const std::string&>();
      if (!open_objects.back().insert(name).second) invalid("'{}' is given twice", excerpt(name));
    }
    return true;
  };
  try {
    return json::parse(body, watch);
  } catch (const json::parse_error& error) {
    invalid("the body is not JSON in UTF-8: the fault is at byte {}", error.byte);
  } catch (const json::out_of_range&) {
    invalid("the body holds a number that is out of range");
  }
}

void require_object(const json& value, std::string_view what,
                    const std::vector<std::string>& fields) {
  if (!value.is_object()) invalid("{} must be a JSON object", what);
  for (const auto& member : value.items()) {
    if (std::ranges::find(fields, member.key()) != fields.end()) continue;
    invalid("{} has no field '{}'; its fields are {}", what, excerpt(member.key()),
            join(fields, ", "));
  }
}

const json& required_member(const json& object, const char* name) {
  const auto member = object.find(name);
  if (member == object.end()) invalid("{} is required", name);
  return *member;
}

const std::string& as_string(const json& value, std::string_view field) {
  if (!value.is_string()) invalid("{} must be a string", field);
  return value.get_ref<const std::string&>();
}

void require_plain_text(std::string_view text, std::string_view field) {
  if (text.empty() || text.size() > kMaxText)
    invalid("{} must have 1 to {} bytes", field, kMaxText);
  for (std::string_view rest = text; !rest.empty();) {
    const std::optional<CodePoint> point = first_code_point(rest);
    if (!point || is_control(point->value)) {
      invalid("{} must be UTF-8 without control characters, not '{}'", field, excerpt(text));
    }
    rest.remove_prefix(point->length);
  }
}

std::string as_plain_text(const json& value, std::string_view field) {
  require_plain_text(as_string(value, field), field);
  return as_string(value, field);
}

std::string required_text(const json& object, const char* name) {
  return as_plain_text(required_member(object, name), name);
}

std::string as_digest(const json& value, std::string_view field) {
  const std::string& digest = as_string(value, field);
  if (!is_digest(digest)) invalid("{} must be sha256: and 64 lower-case hex digits", field);
  return digest;
}

std::vector<std::string> as_unique_list(const json& value, std::string_view field) {
  if (!value.is_array()) invalid("{} must be an array", field);
  if (value.size() > kMaxListItems) invalid("{} may have at most {} items", field, kMaxListItems);
  std::vector<std::string> items;
  std::set<std::string> seen;
  for (const json& item : value) {
    items.push_back(as_plain_text(item, formatted("an item of {}", field)));
    if (!seen.insert(ascii_lower(items.back())).second) {
      invalid("{} has '{}' twice, letter case aside", field, excerpt(items.back()));
    }
  }
  return items;
}

std::vector<std::string> as_allowlist(const json& value) {
  std::vector<std::string> paths = as_unique_list(value, "artifact_allowlist");
  if (paths.empty()) invalid("artifact_allowlist must name at least one file");
  for (const std::string& path : paths) {
    if (path.starts_with('/') || path.ends_with('/') || path.find("//") != std::string::npos) {
      invalid("artifact_allowlist takes relative paths of files, not '{}'", excerpt(path));
    }
    for (const std::string_view name : split(path, '/')) {
      require_safe_name(name, "a name in artifact_allowlist");
    }
  }
  return paths;
}

std::string as_script(const json& value) {
  require_object(value, "script", {"encoding", "content"});
  if (required_member(value, "encoding") != "utf-8") invalid("script.encoding must be utf-8");
  const std::string& content = as_string(required_member(value, "content"), "script.content");
  if (std::ssize(content) > kMaxScript) {
    refuse(Status::kTooLarge, "script.content has {} bytes, and the limit is {}", content.size(),
           kMaxScript);
  }
  return content;
}

// Sorted keys, no blanks, and every default spelled out. The key itself is not part of it.
std::string canonical_form(const Submission& job) {
  return json{{"artifact_allowlist", job.allowlist},
              {"dependency_bundle_ref", job.bundle.empty() ? json() : json(job.bundle)},
              {"input_refs", job.input_refs},
              {"requested_profile", job.profile},
              {"runtime", job.runtime},
              {"runtime_digest", job.runtime_digest},
              {"script", {{"content", job.script}, {"encoding", "utf-8"}}}}
      .dump();
}

}  // namespace

void require_safe_name(std::string_view name, std::string_view field) {
  constexpr std::string_view kSpecial = "/\\*?[]:\"<>|";
  require_plain_text(name, field);
  if (name.starts_with('.') || name.starts_with('-') || trim(name) != name ||
      name.find_first_of(kSpecial) != std::string_view::npos) {
    invalid(
        "{} cannot be '{}': it must not start with '.' or '-', start or end with a blank, or "
        "hold any of {}",
        field, excerpt(name), kSpecial);
  }
}

Submission parse_submission(std::string_view body) {
  const json root = parse_bounded(body);
  require_object(root, "a submission",
                 {"runtime", "runtime_digest", "script", "input_refs", "dependency_bundle_ref",
                  "artifact_allowlist", "requested_profile", "idempotency_key"});
  Submission job;
  job.runtime = required_text(root, "runtime");
  if (job.runtime != "python" && job.runtime != "node") invalid("runtime must be python or node");
  job.runtime_digest = as_digest(required_member(root, "runtime_digest"), "runtime_digest");
  job.script = as_script(required_member(root, "script"));
  job.input_refs = as_unique_list(root.value("input_refs", json::array()), "input_refs");
  if (const json bundle = root.value("dependency_bundle_ref", json()); !bundle.is_null()) {
    job.bundle = as_digest(bundle, "dependency_bundle_ref");
  }
  job.allowlist = as_allowlist(required_member(root, "artifact_allowlist"));
  job.profile = profile_name(required_text(root, "requested_profile"));
  job.idempotency_key = required_text(root, "idempotency_key");
  job.request_sha256 = sha256_of(canonical_form(job));
  return job;
}

}  // namespace sbx::serve
