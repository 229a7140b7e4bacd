// What sbx-exec does when the launcher has executed it again, inside the exporter's namespaces.
#include <sys/socket.h>

#include <cstring>
#include <semaphore>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/hooks.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "exporter/walk.hpp"
#include "launcher/exporter_process.hpp"
#include "sandbox/exporter_start.hpp"
#include "state/process_identity.hpp"

namespace sbx {
namespace {

// In place of exporting: tries what an exploited exporter would, and says what came of each.
void try_to_break_out(int out, const std::vector<std::string>& paths) {
  const auto tell = [](std::string_view operation, const Fd& result) {
    print(formatted("{} {}\n", operation, result ? "ok" : strerrorname_np(errno)));
  };
  tell("control", try_open_beneath(out, ".", O_RDONLY));
  tell("socket", Fd(socket(AF_UNIX, SOCK_STREAM, 0)));
  for (auto path = paths.begin() + 1; path != paths.end(); ++path) {
    tell("read", try_open_without_links(AT_FDCWD, *path, O_RDONLY));
  }
  tell("create", try_open_without_links(AT_FDCWD, paths.at(0), O_WRONLY | O_CREAT, 0600));
}

// A test build can fail after a flawless stream, or send what the rules forbid.
void export_or_misbehave(int out, ExportOrder order) {
  if (hooks::faulty("exporter.silence")) return;
  if (hooks::faulty("exporter.lie")) order.rules.allow = {"**"};
  export_tree(out, order, STDOUT_FILENO);
  if (hooks::faulty("exporter.crash")) __builtin_trap();
  if (hooks::faulty("exporter.hang")) std::binary_semaphore(0).acquire();
}

}  // namespace

int exporter_command(const std::vector<std::string>& arguments) {
  if (getuid() != kExporterId) fail("only sbx-exec itself starts the exporter");
  Received order = Channel(Fd(STDIN_FILENO)).expect(MessageType::kExportOrder);
  const int out = order.descriptors.at(1).get();
  confine_exporter_to(out);
  hooks::reach("exporter.walk");
  if (!arguments.empty()) {
    try_to_break_out(out, arguments);
    return 0;
  }
  const auto encoded = try_reread(order.descriptors.at(0).get(), SIZE_MAX);
  if (!encoded) fail_step("read the order", errno);
  export_or_misbehave(out, decode_order(*encoded));
  return 0;
}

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

}  // namespace sbx
