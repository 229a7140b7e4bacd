#include "sandbox/namespaces.hpp"

#include <fcntl.h>

#include "base/failure.hpp"
#include "base/hooks.hpp"
#include "base/placement.hpp"

namespace sbx {

void enter_own_namespaces() {
  check(unshare(CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWUTS), "create the namespaces");
  constexpr std::string_view kHostName = "sandbox";
  check(sethostname(kHostName.data(), kHostName.size()), "set the host name");
  check(setdomainname("", 0), "clear the domain name");
}

NewNetwork::NewNetwork(int host_proc)
    : maker_([this, host_proc] {
        if (unshare(CLONE_NEWNET) == 0) {
          namespace_ = Fd(openat(host_proc, "thread-self/ns/net", O_RDONLY | O_CLOEXEC));
        }
        error_number_ = errno;
      }) {
  const cpu_set_t here = current_cpu();
  cpu_set_t elsewhere{};
  sched_getaffinity(0, sizeof elsewhere, &elsewhere);
  CPU_XOR(&elsewhere, &elsewhere, &here);
  pthread_setaffinity_np(maker_.native_handle(), sizeof elsewhere, &elsewhere);  // only a hint
}

void NewNetwork::enter() {
  maker_.join();
  if (!namespace_) fail_step("create the network namespace", error_number_);
  if (!hooks::weakened("netns")) {
    check(setns(namespace_.get(), CLONE_NEWNET), "enter the network namespace");
  }
  namespace_.reset();
}

}  // namespace sbx
