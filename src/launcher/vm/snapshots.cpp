#include "launcher/vm/snapshots.hpp"

#include "base/options.hpp"
#include "base/paths.hpp"
#include "launcher/attempt.hpp"
#include "launcher/vm/conversation.hpp"
#include "launcher/vm/machine/qemu.hpp"
#include "launcher/vm/volumes.hpp"

namespace sbx::vm {
namespace {

// An attempt whose whole job is to boot a guest that has no order, and to save it.
class SnapshotBackend : public Backend {
 public:
  SnapshotBackend(AttemptContext& context, const Machine& machine)
      : context_(context), machine_(machine) {}

  void start() override {
    // A restored guest keeps these sizes, so no attempt's volume may be larger.
    constexpr std::uint64_t kLargestVolume = std::uint64_t{1} << 40U;
    const Fd input = seal_volume(empty_volume(kLargestVolume).get());
    const Fd output = empty_volume(kLargestVolume);
    vmm_ = std::make_unique<Vmm>(context_, machine_,
                                 Wiring{.input_volume = input.get(),
                                        .output_volume = output.get(),
                                        .management = management_.theirs.get()});
    if (!vmm_->sandbox().start()) return;
    management_.theirs.reset();
    const Deadline deadline = context_.deadline_for("setup", context_.plan.budgets.setup);
    if (Conversation(context_, *vmm_).greet(machine_, deadline)) {
      context_.lifecycle.on({Event::Kind::kStarted});
    }
  }

  void supervise() override {
    // By way of memory: AppArmor would let the VMM write to no file of the host.
    const Fd state = new_memory_file("snapshot");
    save_snapshot(management_.ours.get(), state.get(), now() + context_.plan.limits.wall);
    const std::string path = machine_.image.directory + "/" + machine_.snapshot_name();
    const Fd file = open_file(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, 0644);
    copy_range(state.get(), 0, status_of(state.get()).st_size, file.get(), path);
    context_.lifecycle.on({Event::Kind::kExited, 0});
  }

  void prove_stop() override {
    if (vmm_) vmm_->prove_stopped();
  }
  void export_files() override {}
  void release() override {
    if (vmm_) vmm_->sandbox().release();
  }
  [[nodiscard]] int spool() const override { return -1; }

 private:
  AttemptContext& context_;
  const Machine& machine_;
  SocketPair management_ = make_socket_pair();
  std::unique_ptr<Vmm> vmm_;
};

void take_snapshot(const Image& image, const std::string& profile_name, const std::string& accel) {
  const RunRequest request{.profile = profile_name,
                           .settings = {"vm.accel=" + accel, "lifecycle.setup=2m", "input.paths=[]",
                                        "export.allow=[]", "export.require=[]"},
                           .backend = "vm"};
  const Profile profile = load_profile(request);
  const Machine machine{profile.vm, find_qemu(), image};
  const CancelSignals signals;
  Console console;
  const AttemptResult result = run_attempt(
      {.plan = make_plan(profile, request, state_directory_path()).plan,
       .make_backend =
           [&](auto& context) { return std::make_unique<SnapshotBackend>(context, machine); },
       .profile_name = profile_name,
       .description = {{"backend", "vm"}, {"snapshot", machine.snapshot_name()}}},
      console, signals);
  if (const int signal = fatal_signal_of(result.outcome); signal != 0) die_of(signal);
  if (exit_code_of(result.outcome) != 0) fail("cannot take a snapshot: {}", result.error());
  signals.restore();
}

}  // namespace

int finish_image_command(const std::vector<std::string>& arguments) {
  bool with_kvm = false;
  const std::string directory =
      parse_options(arguments, {{"--kvm", &with_kvm}}, "__vm-image [--kvm] DIRECTORY", 1, 1)[0];
  if (with_kvm) require_kvm();
  const Image image{.directory = eventual_path(directory)};
  for (const char* profile : {"standard", "default"}) {  // csv and data have the same machines
    take_snapshot(image, profile, "tcg");
    if (with_kvm) take_snapshot(image, profile, "kvm");
  }
  print(seal_image(image.directory) + "\n");
  return 0;
}

}  // namespace sbx::vm
