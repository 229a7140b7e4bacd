#include "protocol/channel.hpp"

#include <sys/socket.h>
#include <sys/statfs.h>

#include <cstring>

#include "base/files.hpp"

namespace sbx {
namespace {

constexpr std::size_t kMostDescriptors = 16;

struct ControlBuffer {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMostDescriptors * sizeof(int))> bytes{};
};

std::vector<Fd> descriptors_in(msghdr& header) {
  std::vector<Fd> descriptors;
  const cmsghdr* control = CMSG_FIRSTHDR(&header);
  if (control == nullptr || control->cmsg_type != SCM_RIGHTS) return descriptors;
  for (std::size_t offset = 0; CMSG_LEN(offset) < control->cmsg_len; offset += sizeof(int)) {
    int descriptor = -1;
    std::memcpy(&descriptor, CMSG_DATA(control) + offset, sizeof descriptor);
    descriptors.emplace_back(descriptor);
  }
  return descriptors;
}

}  // namespace

std::pair<Channel, Channel> Channel::make_pair() {
  std::array<int, 2> ends{};
  check(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "create a channel");
  return {Channel(Fd(ends[0])), Channel(Fd(ends[1]))};
}

void Channel::send(const Message& message, const std::vector<int>& descriptors) const {
  send_with_descriptors(get(), {reinterpret_cast<const char*>(&message), sizeof message},
                        descriptors);
}

void send_with_descriptors(int socket, std::string_view bytes,
                           const std::vector<int>& descriptors) {
  if (descriptors.size() > kMostDescriptors) fail("too many descriptors for one message");
  iovec body{const_cast<char*>(bytes.data()), bytes.size()};
  msghdr header{.msg_iov = &body, .msg_iovlen = 1};
  ControlBuffer buffer;
  if (const std::size_t size = descriptors.size() * sizeof(int); size > 0) {
    header.msg_control = buffer.bytes.data();
    header.msg_controllen = CMSG_SPACE(size);
    cmsghdr* control = CMSG_FIRSTHDR(&header);
    control->cmsg_len = CMSG_LEN(size);
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(control), descriptors.data(), size);
  }
  const ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(socket, &header, MSG_NOSIGNAL));
  if (sent < 0 && errno != EPIPE && errno != ECONNRESET) fail_step("send a message", errno);
}

std::optional<Received> Channel::receive() const {
  Received received;
  iovec body{&received.message, sizeof received.message};
  ControlBuffer buffer;
  msghdr header{.msg_iov = &body,
                .msg_iovlen = 1,
                .msg_control = buffer.bytes.data(),
                .msg_controllen = buffer.bytes.size()};
  ssize_t size = 0;
  // A peer that left without reading causes one ECONNRESET, ahead of the messages that it sent.
  do {
    size = recvmsg(get(), &header, MSG_CMSG_CLOEXEC);
  } while (size < 0 && (errno == EINTR || errno == ECONNRESET));
  if (check(size, "receive a message") == 0) return std::nullopt;

  received.descriptors = descriptors_in(header);
  if (size != sizeof(Message) || (header.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) != 0) {
    fail("a message arrived incomplete; is the limit on open files (ulimit -n) very low?");
  }
  received.message.text.back() = received.message.fix.back() = '\0';
  return received;
}

Received Channel::expect(MessageType type) const {
  std::optional<Received> received = receive();
  if (!received || received->message.type != type) fail("the set-up was called off");
  return std::move(*received);
}

Message message_of(const Failure& failure) {
  Message failed{.code = failure.code(), .error_number = failure.error_number()};
  failed.set_text(failure.cause());
  failure.fix().text.copy(failed.fix.data(), failed.fix.size() - 1);
  return failed;
}

Failure failure_in(const Message& message) {
  return {message.code, message.text.data(), {message.fix.data()}, message.error_number};
}

OutStamp stamp_of(int out_directory) {
  const FileStatus status = status_of(out_directory);
  struct statfs space {};
  check(fstatfs(out_directory, &space), "examine /out");
  return {to_nanoseconds(status.st_mtim), to_nanoseconds(status.st_ctim), space.f_ffree};
}

}  // namespace sbx
