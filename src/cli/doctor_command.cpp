#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/failure.hpp"
#include "base/options.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "doctor/apparmor_profile.hpp"
#include "doctor/escape_reach.hpp"
#include "doctor/host_probes.hpp"
#include "doctor/machine_probes.hpp"
#include "launcher/cancellation.hpp"
#include "policy/seccomp/syscall_filter.hpp"

namespace sbx {
namespace {

struct Diagnosis {
  std::vector<Finding> findings;
  EscapeReach reach;
  std::vector<Finding> machine;

  [[nodiscard]] bool has_all(Finding::Need need) const {
    return std::ranges::all_of(
        findings, [need](const Finding& finding) { return finding.works || finding.need != need; });
  }
  [[nodiscard]] bool runs_jobs() const { return has_all(Finding::Need::kEveryRun); }
  [[nodiscard]] bool runs_strict_jobs() const {
    return runs_jobs() && has_all(Finding::Need::kStrictRun);
  }
};

constexpr std::string_view kEscapeAdvice =
    "for hostile code, run sbx-exec from an account that holds nothing, or use `--backend vm`";

std::string_view status_word(const Finding& finding) {
  if (finding.works) return "ok";
  return finding.need == Finding::Need::kEveryRun ? "failed" : "missing";
}

nlohmann::ordered_json findings_as_json(const std::vector<Finding>& findings) {
  nlohmann::ordered_json checks = nlohmann::ordered_json::array();
  for (const Finding& finding : findings) {
    checks.push_back({{"id", finding.facility},
                      {"status", status_word(finding)},
                      {"detail", finding.detail},
                      {"fix", nullptr}});
    if (!finding.works) checks.back()["fix"] = finding.fix;
  }
  return checks;
}

std::string diagnosis_as_json(const Diagnosis& diagnosis) {
  nlohmann::ordered_json assets = nlohmann::ordered_json::array();
  for (const Asset& asset : diagnosis.reach.assets) {
    assets.push_back({{"kind", asset.kind},
                      {"name", asset.name},
                      {"reachable", asset.reachable},
                      {"gives", asset.gives}});
  }
  const nlohmann::ordered_json whole = {{"schema", "sbx.doctor.v1"},
                                        {"runs_jobs", diagnosis.runs_jobs()},
                                        {"runs_strict_jobs", diagnosis.runs_strict_jobs()},
                                        {"checks", findings_as_json(diagnosis.findings)},
                                        {"vm", findings_as_json(diagnosis.machine)},
                                        {"escape",
                                         {{"caller_uid", diagnosis.reach.caller_uid},
                                          {"job_is_caller", diagnosis.reach.job_is_caller},
                                          {"assets", assets},
                                          {"fix", kEscapeAdvice}}}};
  return whole.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

std::string reach_as_text(const EscapeReach& reach) {
  std::string text =
      reach.job_is_caller
          ? formatted("A job that escaped would be the caller, uid {}, who reaches:\n",
                      reach.caller_uid)
          : "A job that escaped would have an id that owns nothing. The launcher is root, and "
            "reaches everything, such as:\n";
  for (const Asset& asset : reach.assets) {
    if (!asset.reachable) continue;
    text += formatted("  {} {}: {}\n", asset.kind, escaped(asset.name), asset.gives);
  }
  if (std::ranges::none_of(reach.assets, [](const Asset& asset) {
        return asset.reachable && asset.kind != "home";
      })) {
    text += "  no sudo or docker group, and no runtime socket (sudoers is not read)\n";
  }
  return text + formatted("  fix: {}\n", kEscapeAdvice);
}

std::string findings_as_text(const std::vector<Finding>& findings) {
  std::string text;
  for (auto finding = findings.begin(); finding != findings.end(); ++finding) {
    text +=
        formatted("{:<8} {:<16} {}\n", status_word(*finding), finding->facility, finding->detail);
    // Neighbours with one cause share one fix.
    const bool next_has_it = finding + 1 != findings.end() && finding[1].fix == finding->fix;
    if (!finding->works && !next_has_it) text += formatted("{:<8} fix: {}\n", "", finding->fix);
  }
  return text;
}

std::string diagnosis_as_text(const Diagnosis& diagnosis) {
  const char* verdict = diagnosis.runs_strict_jobs() ? "Jobs run here, with every layer."
                        : diagnosis.runs_jobs()      ? "Jobs run here, but --strict refuses them."
                                                     : "No job can run here until that is mended.";
  return formatted("{}\nFor --backend vm:\n{}\n{}\n{}\n", findings_as_text(diagnosis.findings),
                   findings_as_text(diagnosis.machine), reach_as_text(diagnosis.reach), verdict);
}

// A signal waits until the trials have removed their cgroups.
std::vector<Finding> probe_undisturbed() {
  const CancelSignals signals;
  std::vector<Finding> findings = probe_host(job_filters({}));
  signals.restore();
  return findings;
}

}  // namespace

int doctor_command(const std::vector<std::string>& arguments) {
  constexpr std::string_view kUsage =
      "doctor [--json] [--set KEY=VALUE] | doctor --apparmor-profile [BINARY]...";
  bool json = false;
  bool profile = false;
  RunRequest request;
  std::vector<std::string> binaries = parse_options(
      arguments,
      {{"--json", &json}, {"--set", &request.settings}, {"--apparmor-profile", &profile}}, kUsage,
      0, SIZE_MAX);
  if (profile ? json : !binaries.empty()) fail("usage: sbx-exec {}", kUsage);
  if (profile) {
    if (binaries.empty()) binaries.emplace_back("/proc/self/exe");
    print(apparmor_profile_for(binaries));
    return 0;
  }
  const Diagnosis diagnosis{probe_undisturbed(), survey_escape_reach(),
                            vm::diagnose(load_profile(request).vm)};
  print(json ? diagnosis_as_json(diagnosis) : diagnosis_as_text(diagnosis));
  return diagnosis.runs_jobs() ? 0 : 1;
}

}  // namespace sbx
