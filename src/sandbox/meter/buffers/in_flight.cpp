#include "sandbox/meter/buffers/in_flight.hpp"

#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/failure.hpp"
#include "protocol/channel.hpp"

namespace sbx {
namespace {

bool can_pass(int token, const Channel& from, const Channel& to) {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof token)> control{};
  const msghdr message{.msg_control = control.data(), .msg_controllen = control.size()};
  cmsghdr* rights = CMSG_FIRSTHDR(&message);
  rights->cmsg_len = CMSG_LEN(sizeof token);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), &token, sizeof token);
  if (sendmsg(from.get(), &message, MSG_DONTWAIT) < 0) return false;
  msghdr discarded{};
  check(recvmsg(to.get(), &discarded, MSG_DONTWAIT), "take a descriptor back");
  return true;
}

}  // namespace

// No file shows the number, but it is the lowest limit under which one more can be sent. That also
// finds those inside sockets that are in flight themselves, or not accepted yet.
std::uint64_t count_in_flight(int token, std::uint64_t most) {
  const auto [from, to] = Channel::make_pair();
  rlimit own{};
  check(getrlimit(RLIMIT_NOFILE, &own), "read the limit on open files");
  std::uint64_t least = 0;
  for (std::uint64_t guess = 0; least < most; guess = least + (most - least) / 2) {
    const rlimit lowered{std::min<rlim_t>(guess, own.rlim_max), own.rlim_max};
    check(setrlimit(RLIMIT_NOFILE, &lowered), "lower the limit on open files");
    if (can_pass(token, from, to)) {
      most = guess;
    } else {
      least = guess + 1;
    }
  }
  check(setrlimit(RLIMIT_NOFILE, &own), "restore the limit on open files");
  return most;
}

}  // namespace sbx
