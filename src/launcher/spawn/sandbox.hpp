// The launcher's side of one sandbox: it clones init, equips it, and holds what init hands back.
#pragma once

#include <optional>

#include "base/process/child.hpp"
#include "launcher/backend.hpp"
#include "launcher/cgroup/cgroup.hpp"
#include "launcher/spawn/denials.hpp"
#include "launcher/spawn/host_identity.hpp"
#include "launcher/streams/input_relay.hpp"
#include "launcher/streams/output_relay.hpp"
#include "protocol/channel.hpp"
#include "sandbox/root/root.hpp"

namespace sbx {

struct Sandbox {
  // Optional, and taken by start_sandbox: the inputs' bytes if they are staged already, and mounts
  // that stand in for the plan's binds of the same path.
  Fd staged_inputs;
  HostTrees trees;

  std::optional<Child> init;
  Channel channel;
  HostIdentity identity;
  std::function<void()> leave_cgroup;

  std::optional<InputRelay> input;
  std::optional<OutputRelay> output;
  std::optional<OutputRelay> errors;
  Fd denied_calls;

  Fd out;  // read-only; sealed once init is reaped
  OutStamp out_as_planted;
};

// Returns true once the job is confined and about to execute, and false if it was cancelled first.
// `sandbox` keeps whatever was made, also after a failure.
bool start_sandbox(AttemptContext& context, Sandbox& sandbox);

// Relays the job's streams until init has finished, or is overdue. `while_running` is called once,
// if the job does more than a moment's work.
void supervise_sandbox(AttemptContext& context, Sandbox& sandbox,
                       const std::function<void()>& while_running);

// Reaps init, and then takes what is left in the streams.
void prove_sandbox_stopped(AttemptContext& context, Sandbox& sandbox);

}  // namespace sbx
