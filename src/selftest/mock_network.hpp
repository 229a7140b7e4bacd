// A network of the check's own, with no link to the outside, and the listeners in it.
#pragma once

#include <string>
#include <vector>

#include "base/fd.hpp"

namespace sbx::selftest {

// Moves this process into a new network namespace that has only a loopback interface, on which
// 192.0.2.0/24 and 2001:db8::1 stand in for the world.
void enter_private_network();

class MockListeners {
 public:
  void listen_for_streams(const std::string& endpoint);
  void listen_for_queries(const std::string& endpoint);

  // Answers whatever has arrived, without waiting.
  void serve();
  // Connections and queries since the last call.
  unsigned take_hits();

 private:
  std::vector<Fd> streams_;
  std::vector<Fd> resolvers_;
  unsigned hits_ = 0;
};

}  // namespace sbx::selftest
