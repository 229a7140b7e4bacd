// Carries one of the job's output streams to the caller, up to its cap.
#pragma once

#include <poll.h>

#include <cstdint>

#include "base/fd.hpp"
#include "launcher/streams/sink.hpp"
#include "launcher/streams/terminal_filter.hpp"
#include "protocol/outcome.hpp"

namespace sbx {

class OutputRelay {
 public:
  OutputRelay(Fd source, Sink& sink, std::uint64_t cap)
      : source_(std::move(source)), sink_(sink), cap_(cap) {}

  [[nodiscard]] pollfd wanted() const;
  // Call it when the source polls ready.
  void relay();
  // The rest, once the job has stopped.
  void drain();

  [[nodiscard]] const LogCount& count() const { return count_; }

 private:
  Fd source_;
  Sink& sink_;
  std::uint64_t cap_;
  LogCount count_;
  TerminalFilter filter_;
};

}  // namespace sbx
