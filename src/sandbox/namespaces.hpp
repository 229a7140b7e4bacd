// The namespaces that a sandbox adds to the user and pid ones that it was cloned with.
#pragma once

#include <sched.h>

#include <thread>

#include "base/fd.hpp"

namespace sbx {

constexpr int kClonedNamespaces = CLONE_NEWUSER | CLONE_NEWPID;

// Mount, IPC and UTS, with a host name that says nothing of the host.
void enter_own_namespaces();

// A network namespace takes the kernel as long as all the mounts together, so a thread makes it
// meanwhile. The thread does nothing else, and has ended when enter() returns.
class NewNetwork {
 public:
  explicit NewNetwork(int host_proc);
  void enter();

 private:
  Fd namespace_;
  int error_number_ = 0;
  std::jthread maker_;
};

}  // namespace sbx
