#include "launcher/spawn/denials.hpp"

#include <linux/seccomp.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <memory>

namespace sbx {
namespace {

std::string family_name(int family) {
  switch (family) {
    case AF_INET:
      return "AF_INET";
    case AF_INET6:
      return "AF_INET6";
    case AF_NETLINK:
      return "AF_NETLINK";
    case AF_PACKET:
      return "AF_PACKET";
    case AF_VSOCK:
      return "AF_VSOCK";
    default:
      return "other family";
  }
}

std::string request_name(unsigned request) {
  switch (request) {
    case TIOCSTI:
      return "TIOCSTI";
    case TIOCLINUX:
      return "TIOCLINUX";
    case TIOCSETD:
      return "TIOCSETD";
    default:
      return "";
  }
}

std::string detail_of(const DeniedCall& call) {
  if (call.number == SYS_socket || call.number == SYS_socketpair) {
    return family_name(static_cast<int>(call.detail));
  }
  return call.number == SYS_ioctl ? request_name(call.detail) : "";
}

std::string syscall_name(int number) {
  const std::unique_ptr<char, decltype(&std::free)> name(
      seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number), &std::free);
  return name ? name.get() : std::to_string(number);
}

void add_denial(const DeniedCall& call, std::vector<Denial>& denials) {
  constexpr std::size_t kMostKinds = 32;
  Denial denial{syscall_name(call.number), detail_of(call), call.count};
  const auto known = std::ranges::find_if(denials, [&](const Denial& other) {
    return other.syscall == denial.syscall && other.detail == denial.detail;
  });
  if (known != denials.end()) {
    known->count += call.count;
  } else if (denials.size() < kMostKinds) {
    denials.push_back(std::move(denial));
  }
}

}  // namespace

void answer_denial(int listener, std::vector<Denial>& denials) {
  seccomp_notif request{};
  if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &request) < 0) return;  // its caller has gone
  seccomp_notif_resp refusal{.id = request.id, .error = -EPERM};
  ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &refusal);
  add_denial(denied_once(request.data), denials);
}

void add_denials(const DeniedCalls& calls, std::vector<Denial>& denials) {
  for (const DeniedCall& call : calls) {
    if (call.count > 0) add_denial(call, denials);
  }
}

}  // namespace sbx
