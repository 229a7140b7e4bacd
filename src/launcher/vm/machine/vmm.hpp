// A machine's monitor, as the job of an ordinary sandbox on the host. So that sandbox's init holds
// the envelope whatever becomes of the launcher, and reaping it proves that the machine is gone.
#pragma once

#include <span>

#include "launcher/spawn/sandbox.hpp"
#include "launcher/vm/machine/machine.hpp"

namespace sbx::vm {

struct SocketPair {
  Fd ours;
  Fd theirs;
};
SocketPair make_socket_pair();

class Monitor {
 public:
  static constexpr std::size_t kWatched = 4;

  // `wiring` has the volumes, and perhaps the management socket. The rest is made here.
  Monitor(AttemptContext& attempt, const Machine& machine, Wiring wiring);

  // False if the attempt was cancelled first.
  bool start();
  [[nodiscard]] int port(Port port) const { return ports_.at(port).ours.get(); }

  [[nodiscard]] std::array<pollfd, kWatched> wanted() const;
  void serve(std::span<const pollfd, kWatched> ready);
  // Set once the monitor has ended by itself, or by its envelope.
  [[nodiscard]] const std::optional<Finish>& finish() const { return finish_; }
  // The ends of its log and of the guest's console, for an error message.
  std::string last_words();

  // Throws unless no process of it is left.
  void prove_stopped();
  void release() const;

  [[nodiscard]] const HostIdentity& identity() const { return sandbox_.identity; }
  // Its own enforcement, usage, denials and logs.
  [[nodiscard]] const AttemptResult& result() const { return result_; }

 private:
  void hear_init();

  std::array<SocketPair, kPortCount> ports_;
  Fd snapshot_;
  Fd console_log_;
  Fd monitor_log_;
  Console logs_;
  Plan plan_;
  Lifecycle lifecycle_{ExportRules::When::kSuccess};
  AttemptResult result_;
  AttemptContext context_;
  Sandbox sandbox_;
  std::optional<Finish> finish_;
};

}  // namespace sbx::vm
