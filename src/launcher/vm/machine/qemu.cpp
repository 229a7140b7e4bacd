#include "launcher/vm/machine/qemu.hpp"

#include <sys/utsname.h>

#include <nlohmann/json.hpp>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "policy/plan/command/program_format.hpp"
#include "policy/plan/command/program_search.hpp"
#include "protocol/channel.hpp"

namespace sbx::vm {
namespace {

class CommandLine {
 public:
  void add(std::string_view words) {
    for (const std::string_view word : split(words, ' ')) words_.emplace_back(word);
  }
  void add(std::string_view option, std::string value) {
    words_.emplace_back(option);
    words_.push_back(std::move(value));
  }
  [[nodiscard]] const std::vector<std::string>& words() const { return words_; }

 private:
  std::vector<std::string> words_;
};

void add_board(CommandLine& line, const Machine& machine) {
  line.add("-nodefaults -no-user-config -nic none -display none -no-reboot -serial stdio");
  line.add("-sandbox on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny");
  // A numbered board, so that a snapshot outlives an upgrade of QEMU.
  line.add("-machine pc-q35-7.2,sata=off,smbus=off,usb=off,vmport=off,smm=off,i8042=off");
  // With a thread for each emulated CPU, one can run stale code while the kernel patches itself.
  line.add(machine.emulated() ? "-accel tcg,thread=single,tb-size=64 "
                                "-cpu qemu64,+rdrand,+ssse3,+sse4.1,+sse4.2,+popcnt"
                              : "-accel kvm -cpu host,-vmx,-svm");
  line.add(formatted("-m {}M -smp {}", machine.settings.memory >> 20U, machine.settings.cpus));
}

void add_kernel(CommandLine& line, const Machine& machine, bool for_snapshot) {
  std::string arguments = "console=ttyS0 quiet panic=-1 no_timer_check cryptomgr.notests";
  // Emulation neither speculates nor is a boundary.
  if (machine.emulated()) arguments += " mitigations=off init_on_alloc=0";
  line.add("-kernel /image/kernel -initrd /image/initrd");
  line.add("-append", arguments + " rdinit=/sbx-exec -- __guest" + (for_snapshot ? " --warm" : ""));
}

void add_ports(CommandLine& line, const Wiring& wiring) {
  line.add(formatted("-device virtio-serial-pci,max_ports={}", kPortCount + 1));
  int number = 0;
  for (const int port : wiring.ports) {
    line.add(
        formatted("-chardev socket,id=port{0},fd={1} -device "
                  "virtserialport,chardev=port{0},nr={0}",
                  ++number, port));
  }
}

// Raw, so that QEMU interprets no byte of any. One thread each keeps it within vm.host.tasks.
void add_disks(CommandLine& line, const Wiring& wiring) {
  line.add("-object main-loop,id=main,thread-pool-max=4");
  line.add(formatted("-add-fd fd={},set=1 -add-fd fd={},set=2", wiring.input_volume,
                     wiring.output_volume));
  for (const auto& [name, source] : {std::pair{"root", "/image/root,read-only=on"},
                                     {"input", "/dev/fdset/1,read-only=on"},
                                     {"output", "/dev/fdset/2,cache.no-flush=on"}}) {
    line.add(
        formatted("-blockdev file,node-name={0},locking=off,drop-cache=off,filename={1} -device "
                  "virtio-blk-pci,drive={0},num-queues=1",
                  name, source));
  }
}

void show_to_qemu(SandboxPlan& plan, const std::string& path) {
  if (const auto target = try_read_link(AT_FDCWD, path)) {
    plan.root.push_back({RootEntry::Kind::kLink, path, *target});
  } else if (errno == EINVAL) {
    plan.root.push_back({RootEntry::Kind::kBind, path, path});
  }
}

using Json = nlohmann::json;

// Cut short if QEMU falls silent.
std::string next_line(int management, Nanoseconds deadline) {
  constexpr std::size_t kLongestLine = 1U << 16U;
  std::string line;
  for (char byte = 0; byte != '\n' && line.size() < kLongestLine; line += byte) {
    if (!wait_readable(management, deadline) || read(management, &byte, 1) != 1) break;
  }
  return line;
}

}  // namespace

std::string find_qemu() {
  utsname host{};
  if (uname(&host) < 0 || std::string_view(host.machine) != "x86_64") {
    fail("the vm backend runs only on x86-64 hosts");
  }
  std::string path;
  try {
    path = try_real_path(find_program("qemu-system-x86_64").path).value_or("");
  } catch (const Failure&) {
    fail("the vm backend needs qemu-system-x86_64 on PATH; install the package qemu-system-x86");
  }
  if (parent_of(path) == "/usr/bin") return path;
  fail(
      "{} is not the distribution's QEMU; install the package qemu-system-x86, and put /usr/bin "
      "first on PATH",
      escaped(path));
}

void plan_qemu(const Machine& machine, const Wiring& wiring, SandboxPlan& plan) {
  CommandLine line;
  line.add(machine.vmm);
  add_board(line, machine);
  add_ports(line, wiring);  // before the disks: the guest knows its devices by their order
  add_disks(line, wiring);
  if (wiring.snapshot < 0) add_kernel(line, machine, wiring.management >= 0);
  if (wiring.snapshot >= 0) line.add(formatted("-incoming fd:{}", wiring.snapshot));
  if (wiring.management >= 0) {
    line.add(formatted("-chardev socket,id=qmp,fd={} -mon qmp,mode=control", wiring.management));
  }
  plan.executable = machine.vmm;
  plan.arguments = line.words();
  plan.executables = {machine.vmm, read_program_format(machine.vmm).interpreter};

  for (const char* path : {machine.vmm.c_str(), "/usr/lib", "/usr/lib64", "/lib", "/lib64",
                           "/usr/share/qemu", "/usr/share/seabios"}) {
    show_to_qemu(plan, path);
  }
  plan.root.push_back({RootEntry::Kind::kBind, "/image", machine.image.directory});
}

void save_snapshot(int management, int file, Nanoseconds deadline) {
  write_all(management, R"({"execute": "qmp_capabilities"}
      {"execute": "migrate-set-parameters", "arguments": {"max-bandwidth": 100000000000}}
      {"execute": "migrate-set-capabilities",
       "arguments": {"capabilities": [{"capability": "events", "state": true}]}})",
            "to QEMU");
  send_with_descriptors(management, R"({"execute": "getfd", "arguments": {"fdname": "file"}})",
                        {file});
  write_all(management, R"({"execute": "migrate", "arguments": {"uri": "fd:file"}})", "to QEMU");

  // Answers and events come one a line, and the last event says how the migration ended.
  for (;;) {
    const std::string line = next_line(management, deadline);
    const Json answer = Json::parse(line, nullptr, false);
    const bool is_news = answer.is_object() && answer.value("event", Json()) == "MIGRATION";
    const Json status = is_news ? answer.value("/data/status"_json_pointer, Json()) : Json();
    if (status == "completed") return;
    if (!answer.is_object() || answer.contains("error") || status == "failed") {
      fail("QEMU did not save the snapshot, and said: {}", escaped(line));
    }
  }
}

}  // namespace sbx::vm
