#include "selftest/results.hpp"

#include <sys/utsname.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/hooks.hpp"
#include "base/paths.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "policy/seccomp/syscall_filter.hpp"
#include "selftest/document.hpp"

namespace sbx::selftest {
namespace {

using Json = nlohmann::ordered_json;

std::string dumped(const Json& value) {
  return value.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json setting_in(const std::string& path) {
  const auto text = try_read_file(AT_FDCWD, path);
  return text ? Json(trim(*text)) : Json();
}

std::string system_name() {
  std::string name = join(lines_after("/etc/os-release", "PRETTY_NAME="), " ");
  std::erase(name, '"');
  return name;
}

std::string cgroup_mode() {
  if (path_exists("/sys/fs/cgroup/cgroup.controllers")) return "v2";
  if (path_exists("/sys/fs/cgroup/unified")) return "hybrid";
  return path_exists("/sys/fs/cgroup/memory") ? "v1" : "none";
}

// Listed for the record: sbx-exec uses none.
Words subordinate_ranges() {
  const std::string uid = std::to_string(geteuid());
  Words ranges = lines_after("/etc/subuid", uid + ":");
  for (const std::string& account : lines_after("/etc/passwd", "")) {
    const auto fields = split(account, ':');
    if (fields.size() < 3 || fields[2] != uid) continue;
    std::ranges::move(lines_after("/etc/subuid", formatted("{}:", fields[0])),
                      std::back_inserter(ranges));
  }
  return ranges;
}

Json filter_digests() {
  const SyscallFilters filters = job_filters({});
  return {{"sha256", sha256_of(filters.with_cgroup)},
          {"sha256_with_monitor", sha256_of(filters.with_monitor)}};
}

Json out_mount(const std::string& mount_table) {
  for (const std::string& line : lines_after(mount_table, "")) {
    if (line.find(" /out ") != std::string::npos) return line;
  }
  return {};
}

// What the ledger's survey saw from inside a job, and what `doctor` says.
Json survey(Suite& suite) {
  const std::string directory = suite.directories.new_directory();
  run_check(suite, suite.ledger.survey, {{"survey", directory}});
  const auto read = [&directory](const char* name) {
    const Json value = Json::parse(content_of(directory + name), nullptr, false);
    return value.is_discarded() ? Json() : value;
  };
  const Json report = read("/report");
  return {{"enforcement", report.is_object() ? report.value("enforcement", Json()) : Json()},
          {"out_mount", out_mount(directory + "/mounts")},
          {"doctor", read("/doctor")}};
}

Json host_evidence(Suite& suite) {
  utsname system{};
  check(uname(&system), "ask for the kernel's version");
  const std::string binary = try_read_file(AT_FDCWD, "/proc/self/exe", 1U << 30U).value_or("");
  Json host = {
      {"os", system_name()},
      {"kernel", std::string(system.release)},
      {"architecture", std::string(system.machine)},
      {"binary", {{"sha256", sha256_of(binary)}, {"test_hooks", hooks::available()}}},
      {"backend", suite.backend},
      {"settings", suite.settings},
      {"uid", geteuid()},
      {"rootless", geteuid() != 0},
      {"subuid", subordinate_ranges()},
      {"cgroup_mode", cgroup_mode()},
      {"apparmor_enabled", setting_in("/sys/module/apparmor/parameters/enabled") == "Y"},
      {"user_namespaces",
       {{"max_user_namespaces", setting_in("/proc/sys/user/max_user_namespaces")},
        {"unprivileged_userns_clone", setting_in("/proc/sys/kernel/unprivileged_userns_clone")},
        {"apparmor_restrict_unprivileged_userns",
         setting_in("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")}}},
      {"seccomp", filter_digests()}};
  host.update(survey(suite));
  return host;
}

Json described(const Check& entry) {
  return {{"id", entry.id},
          {"name", entry.name},
          {"control", entry.control},
          {"cannot_establish", entry.cannot_establish},
          {"backends", entry.backends}};
}

}  // namespace

std::string result_as_text(const Result& result, bool verbose) {
  const auto& [entry, verdict, duration] = result;
  std::string text =
      formatted("{:<18} {:<18} {}\n", status_name(verdict.status), entry->id, entry->name);
  for (const std::string_view line : split(verbose ? verdict.evidence : verdict.cause, '\n')) {
    text += formatted("    {}\n", line);
  }
  if (verbose && !entry->cannot_establish.empty()) {
    text += formatted("    cannot establish: {}\n", entry->cannot_establish);
  }
  return text;
}

std::string summary_as_text(const std::vector<Result>& results) {
  std::map<Status, unsigned> counts;
  Nanoseconds total = 0;
  for (const Result& result : results) {
    ++counts[result.verdict.status];
    total += result.duration;
  }
  Words parts;
  for (const auto& [status, count] : counts)
    parts.push_back(formatted("{} {}", count, status_name(status)));
  return formatted("{} in {:.1f} s\n", join(parts, ", "), static_cast<double>(total) / kSecond);
}

std::string results_as_json(Suite& suite, const std::vector<Result>& results) {
  Json checks = Json::array();
  for (const auto& [entry, verdict, duration] : results) {
    Json line = described(*entry);
    line["status"] = status_name(verdict.status);
    line["cause"] = verdict.cause.empty() ? Json() : Json(verdict.cause);
    line["evidence"] = trim(verdict.evidence);
    line["duration_ms"] = duration / kMillisecond;
    checks.push_back(std::move(line));
  }
  return dumped(
      {{"schema", "sbx.selftest.v1"}, {"host", host_evidence(suite)}, {"checks", checks}});
}

std::string checks_as_text(const std::vector<const Check*>& checks) {
  std::string text;
  for (const Check* entry : checks) text += formatted("{:<18} {}\n", entry->id, entry->name);
  return text;
}

std::string checks_as_json(const std::vector<const Check*>& checks) {
  Json list = Json::array();
  for (const Check* entry : checks) list.push_back(described(*entry));
  return dumped(list);
}

}  // namespace sbx::selftest
