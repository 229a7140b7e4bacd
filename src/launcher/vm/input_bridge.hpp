// Carries the caller's standard input to a guest, a page at a time. To the launcher's InputRelay
// it looks like the job: it reads only what the job has, so the rest stays the caller's.
#pragma once

#include "launcher/streams/input_relay.hpp"

namespace sbx::vm {

class InputBridge {
 public:
  InputBridge(int caller, int port) : InputBridge(caller, port, make_pipe()) {}

  void register_with(PollSet& polls);
  // Once the job has ended, having read `taken` bytes in all.
  void settle(std::uint64_t taken);

 private:
  InputBridge(int caller, int port, Pipe pipe);
  void send_page();
  void consume(std::size_t count);

  int port_;
  Fd offered_;
  InputRelay relay_;
  Pipe copy_ = make_pipe();
  std::size_t page_out_ = 0;  // sent, and not yet read by the job
  std::uint64_t consumed_ = 0;
};

}  // namespace sbx::vm
