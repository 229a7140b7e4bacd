// The roles of the vm backend that no user starts.
#include "base/files.hpp"
#include "base/hooks.hpp"
#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "exporter/walk.hpp"
#include "launcher/export_receiver.hpp"
#include "launcher/exporter_process.hpp"
#include "policy/profile.hpp"
#include "sandbox/exporter_start.hpp"
#include "state/process_identity.hpp"
#include "vm/exporter/volume_tree.hpp"
#include "vm/guest/guest_init.hpp"
#include "vm/host/snapshots.hpp"
#include "vm/wire/codec.hpp"

namespace sbx {

int guest_command(const std::vector<std::string>& arguments) {
  vm::run_guest_init(arguments == std::vector<std::string>{"--warm"});
}

int volume_exporter_command(const std::vector<std::string>& /*arguments*/) {
  if (getuid() != kExporterId) fail("only sbx-exec itself starts the exporter");
  const Received received = Channel(Fd(STDIN_FILENO)).expect(MessageType::kExportOrder);
  confine_exporter_to(-1);
  hooks::reach("exporter.walk");
  const auto encoded = try_reread(received.descriptors.at(0).get(), SIZE_MAX);
  if (!encoded) fail_step("read the order", errno);
  ExportOrder order = decode_order(*encoded);
  vm::VolumeTree out(received.descriptors.at(1).get());
  order.out_full = out.out_full();
  export_tree(out, order, STDOUT_FILENO);
  return 0;
}

// For the selftest: puts a file through the exporter as if a guest had written it, with the
// standard profile's rules, and prints what would be delivered.
int volume_drill_command(const std::vector<std::string>& arguments) {
  const auto words = parse_options(arguments, {}, "__volume-drill FILE", 1, 1);
  const Profile profile = load_profile({.profile = "standard"});
  const ExportRules& rules = profile.export_rules;
  ExporterProcess exporter(rules, {"sbx-exec", "__volume-exporter"});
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

int vm_image_command(const std::vector<std::string>& arguments) {
  bool with_kvm = false;
  const auto words =
      parse_options(arguments, {{"--kvm", &with_kvm}}, "__vm-image [--kvm] DIRECTORY", 1, 1);
  print(vm::finish_image(words[0], with_kvm) + "\n");
  return 0;
}

}  // namespace sbx
