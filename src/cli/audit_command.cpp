#include "base/options.hpp"
#include "cli/commands.hpp"
#include "state/audit.hpp"
#include "state/json_line.hpp"

namespace sbx {
namespace {

constexpr int kExitChainBroken = 1;

std::string record_for_people(std::string_view line) {
  const Json record = Json::parse(line, nullptr, false);
  if (!record.is_object()) return "(unreadable; run `sbx-exec audit verify`)";
  std::vector<std::string> words;
  for (const char* key : {"time", "attempt_id", "event", "profile", "executable",
                          "workload_outcome", "artifact_outcome", "cleanup_outcome", "bundle",
                          "image", "outcome", "name", "reference", "reason"}) {
    if (const Json value = record.value(key, Json()); value.is_string()) words.push_back(value);
  }
  return escaped(join(words, "  "));
}

int verify_and_tell(const StateDirectory& state, bool json) {
  try {
    const std::uint64_t count = verify_audit(state);
    print(json ? one_line({{"intact", true}, {"records", count}}) + "\n"
               : formatted("The chain of {} records is intact.\n", count));
    return 0;
  } catch (const Failure& failure) {
    if (json) print(one_line({{"intact", false}, {"error", failure.what()}}) + "\n");
    tell(failure.what());
    return kExitChainBroken;
  }
}

}  // namespace

int audit_command(const std::vector<std::string>& arguments) {
  bool json = false;
  const auto words = parse_options(arguments, {{"--json", &json}}, "audit [verify] [--json]", 0, 1);
  if (!words.empty() && words[0] != "verify")
    refuse_unknown_word("audit command", words[0], {"verify"});
  const StateDirectory state;
  if (!words.empty()) return verify_and_tell(state, json);
  read_audit(state,
             [&](std::string_view line, const std::string& /*file*/, std::uint64_t /*number*/) {
               if (!json) return print(record_for_people(line) + "\n");
               if (Json::accept(line)) print(formatted("{}\n", line));
             });
  return 0;
}

}  // namespace sbx
