#include <sys/mman.h>

#include "base/failure.hpp"
#include "base/hooks.hpp"
#include "base/text.hpp"
#include "launcher/host_advice.hpp"
#include "launcher/spawn/placement.hpp"
#include "launcher/spawn/sandbox.hpp"
#include "sandbox/apparmor.hpp"
#include "sandbox/init.hpp"
#include "sandbox/landlock.hpp"
#include "sandbox/rlimits.hpp"
#include "sandbox/root/mounts.hpp"

namespace sbx {
namespace {

// Init has no power over the host's files, so root opens for it what may lie in another's home.
HostTrees trees_that_root_must_open(const Plan& plan) {
  HostTrees trees;
  if (geteuid() != 0) return trees;
  for (const RootEntry& entry : plan.root) {
    const bool is_public = is_within(entry.value, "/usr") || is_within(entry.value, "/etc");
    if (entry.kind != RootEntry::Kind::kBind || is_public || entry.value == "/dev/kvm") continue;
    try {
      trees[entry.path] = clone_host_tree(entry.value, kReadOnly);
    } catch (const Failure& failure) {
      if (failure.error_number() != EPERM) throw;  // root of a container may not mount; init may
    }
  }
  return trees;
}

void clone_init(AttemptContext& context, Sandbox& sandbox, int parcel) {
  const Plan& plan = context.plan;
  Pipe input = make_pipe();
  Pipe output = make_pipe();
  Pipe errors = make_pipe();
  HostTrees trees = std::move(sandbox.trees);
  trees.merge(trees_that_root_must_open(plan));
  Channel init_end;
  std::tie(sandbox.channel, init_end) = Channel::make_pair();

  hooks::reach("launcher.clone");
  sandbox.init.emplace(kClonedNamespaces, [&] {
    run_init({plan,
              std::move(init_end),
              {std::move(input.read_end), std::move(output.write_end), std::move(errors.write_end)},
              parcel,
              std::move(trees)});
  });

  move_off(sandbox.init->pid(), current_cpu());

  hooks::reach("launcher.map");
  const std::string proc_directory = proc_directory_of(sandbox.init->pidfd());
  sandbox.identity = choose_host_identity(proc_directory);
  map_identity(proc_directory, 0, sandbox.identity);
  sandbox.channel.send({.type = MessageType::kMapped});
  context.journal.note_process("init", identify(sandbox.init->pid(), proc_directory));

  if (sandbox.identity.borrowed) {  // or the job could not open /dev/stderr
    for (const Pipe* pipe : {&input, &output, &errors}) {
      check(fchown(pipe->read_end.get(), sandbox.identity.uid, sandbox.identity.gid),
            "give the job its streams");
    }
  }
  sandbox.input.emplace(std::move(input));
  sandbox.output.emplace(std::move(output.read_end), context.console.output(),
                         plan.limits.stdout_bytes);
  sandbox.errors.emplace(std::move(errors.read_end), context.console.errors(),
                         plan.limits.stderr_bytes);
}

void require_demanded_layers(const Plan& plan, const JobCgroup& cgroup) {
  std::vector<std::string> missing;
  const bool needs_cgroup = plan.strict || plan.limits.enforcement == Limits::Enforcement::kCgroup;
  if (needs_cgroup && cgroup.mechanism == Mechanism::kMonitor) {
    missing.push_back(formatted("a cgroup ({}; {})", cgroup.why_none, cgroup_advice()));
  }
  if (plan.strict && usable_landlock_abi() == 0) {
    missing.push_back(formatted("Landlock ({})", landlock_advice()));
  }
  if (plan.strict && !under_own_apparmor_profile(open_file(AT_FDCWD, "/proc", O_PATH).get())) {
    missing.push_back(formatted("AppArmor ({})", apparmor_advice()));
  }
  if (missing.empty()) return;
  fail("{} demands {}", plan.strict ? "--strict" : "limits.enforcement = \"cgroup\"",
       join(missing, " and "));
}

Enforcement send_resources(AttemptContext& context, Sandbox& sandbox) {
  const Plan& plan = context.plan;
  hooks::reach("launcher.cgroup");
  const JobCgroup cgroup = make_job_cgroup(
      {.limits = plan.limits,
       .name = "sbx-" + context.result.attempt_id,
       .init = sandbox.init->pid(),
       .init_pidfd = sandbox.init->pidfd(),
       .announce = [&](const auto& directories) { context.journal.note_cgroups(directories); },
       .leave = sandbox.leave_cgroup,
       .on_delay =
           [&] {
             sandbox.channel.send(
                 {.type = MessageType::kResources, .resources = {.delayed = true}});
           }});
  require_demanded_layers(plan, cgroup);

  std::vector<int> descriptors;
  for (const Fd& descriptor : cgroup.descriptors) descriptors.push_back(descriptor.get());
  sandbox.channel.send(
      {.type = MessageType::kResources, .resources = {cgroup.mechanism, context.cpus}},
      descriptors);
  return {.mechanism = cgroup.mechanism,
          .limits_cpu_rate = cgroup.limits_cpu_rate,
          .host_uid = sandbox.identity.uid};
}

Received await_message(const Sandbox& sandbox, MessageType type, Nanoseconds deadline) {
  if (!wait_readable(sandbox.channel.get(), deadline)) {
    fail("setting up the sandbox took too long; raise lifecycle.setup");
  }
  std::optional<Received> received = sandbox.channel.receive();
  if (received && received->message.type == MessageType::kFailed) {
    throw with_host_advice(Failure(received->message.text.data(), received->message.error_number));
  }
  if (!received || received->message.type != type) {
    fail("the sandbox died while it was being set up; is limits.memory enough to start a process?");
  }
  return std::move(*received);
}

}  // namespace

bool start_sandbox(AttemptContext& context, Sandbox& sandbox) {
  const Nanoseconds deadline = context.deadline_for(context.plan.budgets.setup);
  // Sending a descriptor fails when the user has more in flight than this, other jobs' included.
  cap_resource(RLIMIT_NOFILE, RLIM_INFINITY);
  Fd parcel;
  if (!context.plan.inputs.empty() && !sandbox.staged_inputs) {
    parcel = Fd(check(memfd_create("inputs", MFD_CLOEXEC), "create a buffer for the inputs"));
  }
  try {
    clone_init(context, sandbox, (parcel ? parcel : sandbox.staged_inputs).get());
  } catch (const Failure& failure) {
    // If init has failed, its cause is the real one.
    if (sandbox.init && wait_readable(sandbox.channel.get(), 0)) {
      await_message(sandbox, MessageType::kFailed, 0);
    }
    throw with_host_advice(failure);
  }
  context.mark("clone");

  Enforcement enforcement = send_resources(context, sandbox);
  // Init builds the root meanwhile.
  hooks::reach("launcher.stage");
  if (parcel) context.result.inputs = stage_inputs(context.plan.inputs, parcel.get(), deadline);
  parcel.reset();
  sandbox.channel.send({.type = MessageType::kStaged});
  context.mark("cgroup and inputs");
  context.record_start();
  context.mark("audit sync");

  hooks::reach("launcher.release");
  if (context.cancelled() != 0) return false;
  if (now() > deadline) fail("setting up the sandbox took too long; raise lifecycle.setup");
  sandbox.channel.send({.type = MessageType::kRelease});

  Received ready = await_message(sandbox, MessageType::kReady, deadline);
  sandbox.out = std::move(ready.descriptors.at(0));
  sandbox.out_as_planted = ready.message.out_stamp;
  context.mark("root");

  Received confined = await_message(sandbox, MessageType::kConfined, deadline);
  if (!confined.descriptors.empty()) sandbox.denied_calls = std::move(confined.descriptors[0]);
  enforcement.confinement = confined.message.confinement;
  enforcement.apparmor = confined.message.text.data();
  if (!enforcement.confinement.groups_cleared) enforcement.host_groups = supplementary_groups();
  context.result.enforcement = std::move(enforcement);
  context.mark("confine");
  return true;
}

}  // namespace sbx
