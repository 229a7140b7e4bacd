// One end of a socket pair that carries Messages and descriptors.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "base/failure.hpp"
#include "base/fd.hpp"
#include "protocol/messages.hpp"

namespace sbx {

struct Received {
  Message message;
  std::vector<Fd> descriptors;
};

class Channel {
 public:
  Channel() = default;
  explicit Channel(Fd socket) : socket_(std::move(socket)) {}
  static std::pair<Channel, Channel> make_pair();

  [[nodiscard]] int get() const { return socket_.get(); }
  void close() { socket_.reset(); }

  // A peer that has gone is no error here: whoever waits for it learns that from receive().
  void send(const Message& message, const std::vector<int>& descriptors = {}) const;
  // Empty once the peer has gone.
  [[nodiscard]] std::optional<Received> receive() const;
  // Fails on anything else.
  Received expect(MessageType type) const;  // NOLINT(modernize-use-nodiscard): may only wait

 private:
  Fd socket_;
};

void send_with_descriptors(int socket, std::string_view bytes, const std::vector<int>& descriptors);

// kFailed
Message message_of(const Failure& failure);
Failure failure_in(const Message& message);

OutStamp stamp_of(int out_directory);

}  // namespace sbx
