#include "selftest/drills.hpp"

#include "base/options.hpp"
#include "base/process/identity.hpp"
#include "launcher/export/export_run.hpp"
#include "policy/profile/profile.hpp"

namespace sbx::selftest {
namespace {

std::string records_of(ConfinedHelper& exporter) {
  const Deadline deadline{now() + 60 * kSecond, "export", 60 * kSecond};
  std::string records;
  PollSet polls;
  exporter.register_with(polls, [&](std::string_view bytes) { records += bytes; });
  while (!exporter.has_said_all() && now() < deadline.at) polls.wait(deadline.at);
  exporter.require_success(deadline);
  return records;
}

}  // namespace

int exporter_drill_command(const std::vector<std::string>& arguments) {
  std::string directory = "/tmp/sbx-drill-XXXXXX";
  check(mkdtemp(directory.data()) != nullptr ? 0 : -1, "create a directory in /tmp");
  const std::string target = directory + "/created";
  HelperRole role = exporter_role({});
  role.arguments = arguments;
  role.arguments.insert(role.arguments.begin(), target);
  const auto tidy_up = [&] {
    unlink(target.c_str());
    rmdir(directory.c_str());
  };
  try {
    ConfinedHelper exporter(role);
    const HostIdentity identity = choose_host_identity(proc_directory_of(exporter.child().pidfd()));
    check(chown(directory.c_str(), identity.uid, identity.gid), "hand over {}", directory);
    exporter.admit(identity);
    exporter.order("", open_file(AT_FDCWD, directory, O_PATH).get());
    print(records_of(exporter));
  } catch (const Failure&) {
    tidy_up();
    throw;
  }
  tidy_up();
  return 0;
}

int volume_drill_command(const std::vector<std::string>& arguments) {
  const auto words = parse_options(arguments, {}, "__volume-drill FILE", 1, 1);
  const ExportRules rules = load_profile({.profile = "standard"}).export_rules;
  ConfinedHelper exporter(exporter_role({{}, rules}));
  exporter.admit(choose_host_identity(proc_directory_of(exporter.child().pidfd())));
  exporter.order(encode(ExportOrder{.rules = rules}),
                 open_file(AT_FDCWD, words[0], O_RDONLY).get());
  ExportReceiver receiver(rules);
  receiver.feed(records_of(exporter));
  for (const Artifact& artifact : receiver.finish().artifacts) print(artifact.path + "\n");
  return 0;
}

}  // namespace sbx::selftest
