#include "doctor/machine_probes.hpp"

#include "base/failure.hpp"
#include "launcher/vm/machine/qemu.hpp"

namespace sbx::vm {
namespace {

// Each of a run's refusals reads "CAUSE; FIX".
template <typename Trial>
Finding finding_from(std::string facility, Trial trial) {
  Finding finding{std::move(facility), Finding::Need::kNoRun};
  try {
    finding.detail = trial();
    finding.works = true;
  } catch (const Failure& failure) {
    const std::string_view refusal = failure.what();
    const std::size_t cause_end = refusal.rfind("; ");
    finding.detail = refusal.substr(0, cause_end);
    finding.fix = cause_end == std::string_view::npos ? refusal : refusal.substr(cause_end + 2);
  }
  return finding;
}

}  // namespace

std::vector<Finding> diagnose(const VmSettings& settings) {
  const auto kvm = [] {
    require_kvm();
    return "/dev/kvm is open to the caller; `selftest --backend vm` shows whether a guest boots";
  };
  const auto image = [&] {
    const Machine machine{.settings = settings, .image = find_image(settings.image)};
    verify_image(machine.image);
    return formatted("sha256:{}, {} snapshot for {}", machine.image.digest,
                     std::string_view(machine.restores() ? "with a" : "with no"),
                     machine.accelerator());
  };
  return {finding_from("vm_monitor", find_qemu), finding_from("vm_kvm", kvm),
          finding_from("vm_image", image)};
}

}  // namespace sbx::vm
