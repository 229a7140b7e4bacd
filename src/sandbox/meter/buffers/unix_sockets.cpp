#include "sandbox/meter/buffers/unix_sockets.hpp"

#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string>
#include <string_view>

namespace sbx {
namespace {

// What `bytes` lacks stays zero.
template <typename Record>
Record record_at(std::string_view bytes) {
  Record record{};
  std::memcpy(&record, bytes.data(), std::min(bytes.size(), sizeof record));
  return record;
}

std::string_view after(std::string_view bytes, std::size_t length) {
  return bytes.substr(std::min<std::size_t>(bytes.size(), NLMSG_ALIGN(length)));
}

UnixSocket parse_socket(std::string_view bytes) {
  const auto head = record_at<unix_diag_msg>(bytes);
  UnixSocket socket{.type = head.udiag_type, .listens = head.udiag_state == TCP_LISTEN};
  bytes = after(bytes, sizeof head);
  while (const std::size_t length = record_at<nlattr>(bytes).nla_len) {
    const int kind = record_at<nlattr>(bytes).nla_type;
    const auto words = record_at<std::array<std::uint32_t, SK_MEMINFO_VARS>>(
        after(bytes.substr(0, length), sizeof(nlattr)));
    if (kind == UNIX_DIAG_PEER) socket.peer_unlisted = words[0] == 0;
    if (kind == UNIX_DIAG_SHUTDOWN) socket.shut_down = words[0] == 3;
    if (kind == UNIX_DIAG_RQLEN) socket.waiting = words[0];
    if (kind == UNIX_DIAG_MEMINFO) {
      socket.allocated = std::uint64_t{words[SK_MEMINFO_WMEM_ALLOC]} + words[SK_MEMINFO_OPTMEM];
    }
    bytes = after(bytes, length);
  }
  return socket;
}

}  // namespace

Fd open_socket_lister() {
  return Fd(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
}

std::vector<UnixSocket> list_unix_sockets(int lister) {
  const struct {
    nlmsghdr header;
    unix_diag_req body;
  } request = {{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP},
               {.sdiag_family = AF_UNIX,
                .udiag_states = ~0U,
                .udiag_show = UDIAG_SHOW_PEER | UDIAG_SHOW_RQLEN | UDIAG_SHOW_MEMINFO}};
  std::vector<UnixSocket> sockets;
  if (write(lister, &request, sizeof request) < 0) return sockets;

  std::string buffer(32U << 10U, '\0');
  for (ssize_t size = 0; (size = read(lister, buffer.data(), buffer.size())) > 0;) {
    std::string_view bytes(buffer.data(), static_cast<std::size_t>(size));
    while (!bytes.empty()) {
      const auto header = record_at<nlmsghdr>(bytes);
      if (header.nlmsg_type != SOCK_DIAG_BY_FAMILY) return sockets;  // the end, or an error
      sockets.push_back(parse_socket(after(bytes.substr(0, header.nlmsg_len), sizeof header)));
      bytes = after(bytes, header.nlmsg_len);
    }
  }
  return sockets;
}

}  // namespace sbx
