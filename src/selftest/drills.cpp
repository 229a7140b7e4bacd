#include "selftest/drills.hpp"

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/options.hpp"
#include "base/process/identity.hpp"
#include "launcher/export/export_receiver.hpp"
#include "launcher/spawn/confined_helper.hpp"
#include "policy/profile/profile.hpp"
#include "protocol/export/order.hpp"

namespace sbx::selftest {

int exporter_drill_command(const std::vector<std::string>& arguments) {
  std::string directory = "/tmp/sbx-drill-XXXXXX";
  check(mkdtemp(directory.data()) != nullptr ? 0 : -1, "create a directory in /tmp");
  const std::string target = directory + "/created";
  std::vector<std::string> role = {"sbx-exec", "__exporter", target};
  role.insert(role.end(), arguments.begin(), arguments.end());
  const auto tidy_up = [&] {
    unlink(target.c_str());
    rmdir(directory.c_str());
  };
  try {
    ExporterProcess exporter({}, role);
    const HostIdentity identity = choose_host_identity(proc_directory_of(exporter.child().pidfd()));
    check(chown(directory.c_str(), identity.uid, identity.gid), "hand over {}", directory);
    exporter.admit(identity);
    exporter.order("", open_file(AT_FDCWD, directory, O_PATH).get());
    exporter.require_success(now() + 60 * kSecond);
    std::string findings(4096, '\0');
    findings.resize(read_up_to(exporter.records(), findings));
    print(findings);
  } catch (const Failure&) {
    tidy_up();
    throw;
  }
  tidy_up();
  return 0;
}

int volume_drill_command(const std::vector<std::string>& arguments) {
  const auto words = parse_options(arguments, {}, "__volume-drill FILE", 1, 1);
  const Profile profile = load_profile({.profile = "standard"});
  const ExportRules& rules = profile.export_rules;
  ExporterProcess exporter(rules, {"sbx-exec", "__exporter"});
  exporter.admit(choose_host_identity(proc_directory_of(exporter.child().pidfd())));
  exporter.order(encode_order({.rules = rules}), open_file(AT_FDCWD, words[0], O_RDONLY).get());
  ExportReceiver receiver(rules);
  std::string records(kMaxRecordPayload, '\0');
  while (const std::size_t size = read_up_to(exporter.records(), records)) {
    receiver.feed({records.data(), size});
  }
  exporter.require_success(now() + profile.budgets.exporting);
  for (const Artifact& artifact : receiver.finish().artifacts) print(artifact.path + "\n");
  return 0;
}

}  // namespace sbx::selftest
