// The host's end of a guest's port. The guest and QEMU are distrusted, so nothing here waits.
#pragma once

#include <sys/socket.h>

#include <span>
#include <string_view>

#include "base/failure.hpp"

namespace sbx::vm {

// An honest guest never lets a port fill.
inline void send_to_port(int port, std::string_view bytes) {
  if (send(port, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL) != std::ssize(bytes)) {
    fail(ErrorCode::kVmFailed, "the guest does not read what it is sent");
  }
}

// Call it when `port` polls readable. An honest QEMU never shuts one down.
inline std::size_t receive_from_port(int port, std::span<char> buffer) {
  const ssize_t size =
      check(recv(port, buffer.data(), buffer.size(), MSG_DONTWAIT), "hear the guest");
  if (size == 0) fail(ErrorCode::kVmFailed, "the machine shut down a port");
  return size;
}

}  // namespace sbx::vm
