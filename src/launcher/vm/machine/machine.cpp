#include "launcher/vm/machine/machine.hpp"

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/units.hpp"
#include "launcher/vm/machine/qemu.hpp"

namespace sbx::vm {

std::string Machine::snapshot_name() const {
  return formatted("snapshot-{}-{}-{}", accelerator(), exact_size(settings.memory), settings.cpus);
}

void require_kvm() {
  if (access("/dev/kvm", R_OK | W_OK) == 0) return;
  const int error_number = errno;
  fail(
      "the vm backend cannot use /dev/kvm: {}; {}, or for tests only --set vm.accel=tcg, which is "
      "no security boundary",
      error_text(error_number),
      error_number == EACCES ? "join the group kvm" : "enable virtualisation on this host");
}

Machine find_machine(const VmSettings& settings) {
  Machine machine{settings, find_qemu(), find_image(settings.image)};
  if (!machine.emulated()) require_kvm();
  return machine;
}

}  // namespace sbx::vm
