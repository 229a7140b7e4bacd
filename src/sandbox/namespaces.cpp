#include "sandbox/namespaces.hpp"

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/hooks.hpp"

namespace sbx {

void enter_own_namespaces() {
  check(unshare(CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWUTS), ErrorCode::kNoNamespace,
        "create the namespaces");
  constexpr std::string_view kHostName = "sandbox";
  check(sethostname(kHostName.data(), kHostName.size()), "set the host name");
  check(setdomainname("", 0), "clear the domain name");
}

Fd enter_new_network(int host_proc) {
  if (!hooks::weakened("netns"))
    check(unshare(CLONE_NEWNET), ErrorCode::kNoNamespace, "create the network namespace");
  return open_file(host_proc, "self/ns/net", O_RDONLY);
}

void join_network(int network) {
  if (!hooks::weakened("netns"))
    check(setns(network, CLONE_NEWNET), ErrorCode::kNoNamespace, "enter the network namespace");
}

}  // namespace sbx
