#include "launcher/vm/machine/vmm.hpp"

#include <sys/socket.h>
#include <sys/sysmacros.h>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "launcher/cpus.hpp"
#include "launcher/vm/machine/qemu.hpp"
#include "launcher/vm/volumes.hpp"
#include "sandbox/root/mounts.hpp"

namespace sbx::embedded {
std::string_view vmm_bpf();
}

namespace sbx::vm {
namespace {

constexpr std::uint64_t kLargestConsole = 4U << 20U;
constexpr std::uint64_t kLargestMonitorLog = 2U << 20U;

Limits envelope_of(const VmSettings& settings, const Plan& job) {
  const Budgets& budgets = job.budgets;
  return {.wall = budgets.setup + job.limits.wall + budgets.stop + budgets.exporting,
          .cpu_time = settings.host_cpu_time,
          .process_cpu_time = settings.host_cpu_time,
          .cpus = std::min(settings.cpus, CallerCpus().count()),
          .memory = settings.host_memory,
          .tasks = settings.host_tasks,
          .open_files = settings.host_open_files,
          .file_size = kLargestSize,  // its one writable file is a volume that cannot grow
          .scratch = 1,
          .scratch_inodes = 1,
          .out = 1,
          .out_inodes = 1,
          .stdout_bytes = kLargestConsole,
          .stderr_bytes = kLargestMonitorLog,
          .on_overflow = Limits::Overflow::kTruncate,
          .enforcement = job.limits.enforcement};
}

// Root's monitor runs as a user who is in no group, so it gets a node of its own.
void give_kvm(Plan& plan, Sandbox& sandbox) {
  const auto host_node = try_status(AT_FDCWD, "/dev/kvm");
  if (geteuid() != 0 || !host_node || (host_node->st_mode & S_IWOTH) != 0) {
    plan.root.push_back({RootEntry::Kind::kBind, "/dev/kvm", "/dev/kvm"});
    return;
  }
  Fd nodes = new_filesystem("tmpfs", {{"mode", "755"}}, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
  check(mknodat(nodes.get(), "kvm", S_IFCHR, host_node->st_rdev), "copy /dev/kvm");
  check(fchmodat(nodes.get(), "kvm", 0666, 0), "copy /dev/kvm");
  restrict_mount(nodes.get(), MOUNT_ATTR_RDONLY, Depth::kThisMount);
  sandbox.trees["/dev/vm"] = std::move(nodes);
  plan.root.push_back({RootEntry::Kind::kBind, "/dev/vm", "/dev/kvm"});
  plan.root.push_back({RootEntry::Kind::kLink, "/dev/kvm", "vm/kvm"});
}

void bequeath(Plan& plan, int descriptor) {
  if (descriptor < 0) return;
  check(fcntl(descriptor, F_SETFD, 0), "pass a descriptor on");
  plan.inherited.push_back(descriptor);
}

std::string end_of_log(std::string_view title, int log) {
  constexpr std::size_t kShown = 600;
  const std::string whole = try_reread(log, kLargestConsole).value_or("");
  const std::string_view text = trim(whole);
  if (text.empty()) return "";
  return formatted("; {} ends: {}", title,
                   escaped(text.substr(text.size() - std::min(text.size(), kShown))));
}

}  // namespace

SocketPair make_socket_pair() {
  std::array<int, 2> ends{};
  check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()),
        "create a port");
  return {Fd(ends[0]), Fd(ends[1])};
}

Monitor::Monitor(AttemptContext& attempt, const Machine& machine, Wiring wiring)
    : console_log_(new_memory_file("console")),
      monitor_log_(new_memory_file("monitor")),
      logs_(console_log_.get(), monitor_log_.get()),
      plan_{.job_id = kMonitorId,
            .filters = {std::string(embedded::vmm_bpf()), std::string(embedded::vmm_bpf())},
            .limits = envelope_of(machine.settings, attempt.plan),
            .budgets = attempt.plan.budgets,
            .strict = attempt.plan.strict},
      result_{.attempt_id = attempt.result.attempt_id},
      context_{.plan = plan_,
               .lifecycle = lifecycle_,
               .result = result_,
               .journal = attempt.journal,
               .console = logs_,
               .signals = attempt.signals,
               .cpus = CallerCpus().set_of({attempt.journal.name().cpus.first, plan_.limits.cpus}),
               .hard_deadline = attempt.hard_deadline,
               .cancelled = attempt.cancelled,
               .record_start = attempt.record_start} {
  // We keep both ends of each port, so that none ever reads as ended: only init says when it is.
  for (std::size_t port = 0; port < kPortCount; ++port) {
    ports_.at(port) = make_socket_pair();
    bequeath(plan_, wiring.ports.at(port) = ports_.at(port).theirs.get());
  }
  if (machine.restores()) {
    snapshot_ =
        open_file(AT_FDCWD, machine.image.directory + "/" + machine.snapshot_name(), O_RDONLY);
    wiring.snapshot = snapshot_.get();
  }
  for (const int descriptor :
       {wiring.input_volume, wiring.output_volume, wiring.snapshot, wiring.management}) {
    bequeath(plan_, descriptor);
  }
  plan_qemu(machine, wiring, plan_);
  if (!machine.emulated()) give_kvm(plan_, sandbox_);
}

bool Monitor::start() { return start_sandbox(context_, sandbox_); }

std::array<pollfd, Monitor::kWatched> Monitor::wanted() const {
  return {{{finish_ ? -1 : sandbox_.channel.get(), POLLIN},
           {sandbox_.denied_calls.get(), POLLIN},
           sandbox_.output->wanted(),
           sandbox_.errors->wanted()}};
}

void Monitor::serve(std::span<const pollfd, kWatched> ready) {
  if (ready[2].revents != 0) sandbox_.output->relay();
  if (ready[3].revents != 0) sandbox_.errors->relay();
  if ((ready[1].revents & POLLIN) != 0) {
    answer_denial(sandbox_.denied_calls.get(), result_.denials);
  } else if (ready[1].revents != 0) {
    sandbox_.denied_calls.reset();
  }
  if (ready[0].revents != 0) hear_init();
}

void Monitor::hear_init() {
  const std::optional<Received> received = sandbox_.channel.receive();
  if (!received) fail("the monitor's init died, so how the job ended is unknown");
  const Message& message = received->message;
  if (message.type == MessageType::kUnderway) return;
  if (message.at_exec) fail_step("execute " + plan_.executable, message.error_number);
  if (message.type != MessageType::kFinished) {
    fail("the monitor's init failed: {}", message.text.data());
  }
  finish_ = message.finish;
  result_.usage = message.finish.usage;
  result_.limits_hit = message.finish.limits_hit;
}

std::string Monitor::last_words() {
  sandbox_.output->drain();
  sandbox_.errors->drain();
  return end_of_log("the monitor's log", monitor_log_.get()) +
         end_of_log("the guest's console", console_log_.get());
}

void Monitor::prove_stopped() {
  // Init is asked first, only because it then says what the machine has used.
  if (result_.enforcement && !finish_) {
    sandbox_.channel.send({.type = MessageType::kStop});
    const Nanoseconds deadline = now() + plan_.budgets.stop / 4;
    while (wait_readable(sandbox_.channel.get(), deadline)) {
      const std::optional<Received> last = sandbox_.channel.receive();
      if (last) result_.usage = last->message.finish.usage;
      if (!last || last->message.type == MessageType::kFinished) break;
    }
  }
  prove_sandbox_stopped(context_, sandbox_);
}

void Monitor::release() const {
  if (sandbox_.leave_cgroup) sandbox_.leave_cgroup();
}

}  // namespace sbx::vm
