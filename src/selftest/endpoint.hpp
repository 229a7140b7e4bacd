// The only addresses that a check can name, and the little of DNS that its mock needs.
#pragma once

#include <sys/socket.h>

#include <string>
#include <string_view>

#include "base/fd.hpp"

namespace sbx::selftest {

class Endpoint {
 public:
  // "@name" is an abstract socket, and a path that ends in "mock.sock" is a planted one. Otherwise
  // ADDRESS:PORT, which must be loopback or lie in 192.0.2.0/24 or 2001:db8::/32.
  explicit Endpoint(const std::string& text);

  [[nodiscard]] Fd open_socket(int type) const;
  [[nodiscard]] const sockaddr* address() const;
  [[nodiscard]] socklen_t length() const { return length_; }

 private:
  void set_local(const std::string& text);
  void set_internet(const std::string& text);

  sockaddr_storage storage_{};
  socklen_t length_ = 0;
};

std::string dns_query(std::string_view name);
// The mock knows one name, mock.test. Empty if `query` is too short to be one.
std::string dns_reply(std::string_view query);
bool dns_reply_has_answer(std::string_view reply);

}  // namespace sbx::selftest
