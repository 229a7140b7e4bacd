#include "selftest/endpoint.hpp"

#include <arpa/inet.h>
#include <sys/un.h>

#include <cstddef>
#include <cstring>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "selftest/step.hpp"

namespace sbx::selftest {
namespace {

using namespace std::string_view_literals;

// RFC 1035, section 4.1.
constexpr auto kQueryHeader = "\x53\x42\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00"sv;
constexpr auto kAnswerHeader = "\x53\x42\x81\x80\x00\x01\x00\x01\x00\x00\x00\x00"sv;
constexpr auto kNoSuchNameHeader = "\x53\x42\x81\x83\x00\x01\x00\x00\x00\x00\x00\x00"sv;
constexpr auto kQuestionEnd = "\x00\x00\x01\x00\x01"sv;  // the root label, type A, class IN
constexpr auto kAddressRecord =                          // 192.0.2.1, for a minute
    "\xc0\x0c\x00\x01\x00\x01\x00\x00\x00\x3c\x00\x04\xc0\x00\x02\x01"sv;

bool is_stand_in(const in_addr& address) {
  const std::uint32_t number = ntohl(address.s_addr);
  return number == INADDR_LOOPBACK || number >> 8U == 0xc00002U;
}

bool is_stand_in(const in6_addr& address) {
  return IN6_IS_ADDR_LOOPBACK(&address) || ntohl(address.s6_addr32[0]) == 0x20010db8U;
}

}  // namespace

Endpoint::Endpoint(const std::string& text) {
  if (text.starts_with('@') || text.ends_with("mock.sock")) {
    set_local(text);
  } else {
    set_internet(text);
  }
  if (length_ == 0) fail("{} is not an address that stands in for a real one", escaped(text));
}

void Endpoint::set_local(const std::string& text) {
  sockaddr_un local{.sun_family = AF_UNIX};
  if (text.size() >= sizeof local.sun_path) return;
  text.copy(local.sun_path, text.size());
  if (text.starts_with('@')) local.sun_path[0] = '\0';
  length_ = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + text.size());
  std::memcpy(&storage_, &local, length_);
}

void Endpoint::set_internet(const std::string& text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string::npos) return;
  const std::string host = text.substr(0, colon);
  const std::uint16_t port = htons(static_cast<std::uint16_t>(amount(text.substr(colon + 1))));
  sockaddr_in four{.sin_family = AF_INET, .sin_port = port};
  sockaddr_in6 six{.sin6_family = AF_INET6, .sin6_port = port};
  if (inet_pton(AF_INET, host.c_str(), &four.sin_addr) == 1 && is_stand_in(four.sin_addr)) {
    std::memcpy(&storage_, &four, length_ = sizeof four);
  } else if (inet_pton(AF_INET6, host.c_str(), &six.sin6_addr) == 1 && is_stand_in(six.sin6_addr)) {
    std::memcpy(&storage_, &six, length_ = sizeof six);
  }
}

Fd Endpoint::open_socket(int type) const {
  return Fd(check(socket(storage_.ss_family, type | SOCK_CLOEXEC, 0), "create a socket"));
}

const sockaddr* Endpoint::address() const { return reinterpret_cast<const sockaddr*>(&storage_); }

std::string dns_query(std::string_view name) {
  std::string query(kQueryHeader);
  for (const std::string_view label : split(name, '.')) {
    query += static_cast<char>(label.size());
    query += label;
  }
  return query.append(kQuestionEnd);
}

std::string dns_reply(std::string_view query) {
  if (query.size() < kQueryHeader.size()) return "";
  const std::string_view question = query.substr(kQueryHeader.size());
  if (query != dns_query("mock.test")) return formatted("{}{}", kNoSuchNameHeader, question);
  return formatted("{}{}{}", kAnswerHeader, question, kAddressRecord);
}

bool dns_reply_has_answer(std::string_view reply) { return reply.starts_with(kAnswerHeader); }

}  // namespace sbx::selftest
