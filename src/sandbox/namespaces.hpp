// The namespaces that a sandbox adds to the user and pid ones that it was cloned with.
#pragma once

#include <sched.h>

#include "base/fd.hpp"

namespace sbx {

constexpr int kClonedNamespaces = CLONE_NEWUSER | CLONE_NEWPID;

// Mount, IPC and UTS, with a host name that says nothing of the host.
void enter_own_namespaces();

// Returns the namespace, for another process to join.
Fd enter_new_network(int host_proc);
void join_network(int network);

}  // namespace sbx
