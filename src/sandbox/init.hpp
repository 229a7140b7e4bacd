// PID 1 of a sandbox. It is uid 0 of a new user namespace only, and for as long as it builds the
// root.
#pragma once

#include <array>

#include "protocol/channel.hpp"
#include "protocol/plan.hpp"
#include "sandbox/root.hpp"

namespace sbx {

// What the launcher clones init with. Init adds the others itself, while the launcher goes on.
constexpr int kClonedNamespaces = CLONE_NEWUSER | CLONE_NEWPID;

struct InitStart {
  const Plan& plan;
  Channel launcher;
  std::array<Fd, 3> job_streams;
  int parcel;       // the inputs' bytes, complete by kResources
  HostTrees trees;  // those that only the launcher can reach
};

[[noreturn]] void run_init(InitStart start);

// The mount, network, IPC and UTS namespaces, with a host name that says nothing of the host.
void enter_own_namespaces();

}  // namespace sbx
