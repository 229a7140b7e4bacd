// The launcher's conversation with one guest, and the relaying that goes on meanwhile.
#pragma once

#include "launcher/vm/input_bridge.hpp"
#include "launcher/vm/machine/vmm.hpp"
#include "launcher/vm/testimony.hpp"

namespace sbx::vm {

class Session {
 public:
  enum class Wait { kDone, kTimeIsUp, kMachineEnded };

  Session(AttemptContext& context, Monitor& monitor);

  void send(FrameType type, std::string payload = "");
  // Serves every stream until `done` holds. A guest cannot hold this up beyond `deadline`.
  Wait serve_until(const std::function<bool()>& done, Nanoseconds deadline);
  // Opens the session. False if the attempt is cancelled before the guest answers.
  bool greet(const Machine& machine, Nanoseconds deadline);
  // Throws, with what the monitor and the guest said last.
  [[noreturn]] void give_up(Wait wait, std::string_view when, std::string_view advice);

  [[nodiscard]] const Testimony& guest() const { return guest_; }
  // As the host counted them.
  [[nodiscard]] const LogCount& stdout_log() const { return output_.count(); }
  [[nodiscard]] const LogCount& stderr_log() const { return errors_.count(); }

  // Once the machine has stopped.
  void settle();

 private:
  void serve(Nanoseconds until);
  void hear_guest();

  AttemptContext& context_;
  Monitor& monitor_;
  Flow to_guest_;
  Testimony guest_;
  InputBridge input_;
  OutputRelay output_;
  OutputRelay errors_;
};

}  // namespace sbx::vm
