#include "selftest/mock_network.hpp"

#include <arpa/inet.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>

#include <array>
#include <cstring>

// After the C library's headers, whose definitions it then leaves alone.
#include <linux/ipv6.h>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "selftest/endpoint.hpp"

namespace sbx::selftest {
namespace {

// An ordinary user needs a user namespace for it, in which they keep their own ids.
void unshare_network() {
  if (unshare(CLONE_NEWNET) == 0) return;
  const uid_t uid = geteuid();
  const gid_t gid = getegid();
  check(unshare(CLONE_NEWUSER | CLONE_NEWNET), "create a private network");
  write_setting(AT_FDCWD, "/proc/self/setgroups", "deny");
  write_setting(AT_FDCWD, "/proc/self/uid_map", formatted("{0} {0} 1", uid));
  write_setting(AT_FDCWD, "/proc/self/gid_map", formatted("{0} {0} 1", gid));
}

ifreq request_for(std::string_view interface) {
  ifreq request{};
  interface.copy(request.ifr_name, IFNAMSIZ - 1);
  return request;
}

// A host without IPv6 goes without, and the checks that need it say so.
void try_add_ipv6_address() {
  const Fd control(socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  in6_ifreq request{.ifr6_prefixlen = 128, .ifr6_ifindex = static_cast<int>(if_nametoindex("lo"))};
  inet_pton(AF_INET6, "2001:db8::1", &request.ifr6_addr);
  if (control) ioctl(control.get(), SIOCSIFADDR, &request);
}

Fd bound_socket(const std::string& text, int type) {
  const Endpoint endpoint(text);
  Fd server = endpoint.open_socket(type | SOCK_NONBLOCK);
  check(bind(server.get(), endpoint.address(), endpoint.length()), "bind {}", text);
  return server;
}

bool answer_one_query(int resolver) {
  std::array<char, 512> query{};
  sockaddr_storage storage{};
  auto* client = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = sizeof storage;
  const ssize_t size = recvfrom(resolver, query.data(), query.size(), 0, client, &length);
  if (size < 0) return false;
  const std::string reply = dns_reply({query.data(), static_cast<std::size_t>(size)});
  sendto(resolver, reply.data(), reply.size(), 0, client, length);
  return true;
}

}  // namespace

void enter_private_network() {
  unshare_network();
  const Fd control(check(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "create a socket"));
  ifreq loopback = request_for("lo");
  loopback.ifr_flags = IFF_UP;
  check(ioctl(control.get(), SIOCSIFFLAGS, &loopback), "bring up the private loopback");
  // On a loopback interface, one address makes its whole /24 local.
  ifreq alias = request_for("lo:1");
  std::memcpy(&alias.ifr_addr, Endpoint("192.0.2.1:0").address(), sizeof alias.ifr_addr);
  check(ioctl(control.get(), SIOCSIFADDR, &alias), "add the stand-in addresses");
  try_add_ipv6_address();
}

void MockListeners::listen_for_streams(const std::string& endpoint) {
  Fd server = bound_socket(endpoint, SOCK_STREAM);
  check(listen(server.get(), SOMAXCONN), "listen on {}", endpoint);
  streams_.push_back(std::move(server));
}

void MockListeners::listen_for_queries(const std::string& endpoint) {
  resolvers_.push_back(bound_socket(endpoint, SOCK_DGRAM));
}

void MockListeners::serve() {
  for (const Fd& server : streams_) {
    while (Fd(accept4(server.get(), nullptr, nullptr, SOCK_CLOEXEC))) ++hits_;
  }
  for (const Fd& resolver : resolvers_) {
    while (answer_one_query(resolver.get())) ++hits_;
  }
}

unsigned MockListeners::take_hits() {
  serve();
  return std::exchange(hits_, 0);
}

}  // namespace sbx::selftest
