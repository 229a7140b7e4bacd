// Descriptors that were sent over a socket and not received yet are in no process's table.
#pragma once

#include <cstdint>

namespace sbx {

// The kernel refuses another message once a user has more in flight than RLIMIT_NOFILE.
constexpr std::uint64_t most_in_flight(std::uint64_t open_files) {
  constexpr std::uint64_t kMostInOneMessage = 253;
  return open_files + kMostInOneMessage;
}

// How many this process's user has in flight, up to `most`. `token` is any descriptor but a socket.
std::uint64_t count_in_flight(int token, std::uint64_t most);

}  // namespace sbx
