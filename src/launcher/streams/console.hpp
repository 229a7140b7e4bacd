// The caller's standard output and error, and our own lines on the latter.
#pragma once

#include <optional>
#include <string_view>

#include "base/clock.hpp"
#include "launcher/streams/sink.hpp"

namespace sbx {

class Console {
 public:
  enum class Tone { kPlain, kGood, kBad };

  explicit Console(int output_stream = STDOUT_FILENO, int error_stream = STDERR_FILENO);

  Sink& output() { return own_output_ ? *own_output_ : errors_; }
  Sink& errors() { return errors_; }

  // Each line of `text` gets our prefix.
  void say(std::string_view text, Tone tone = Tone::kPlain);
  // False if some output is still waiting at `deadline`.
  bool flush(Nanoseconds deadline);

 private:
  Sink errors_;
  std::optional<Sink> own_output_;  // empty where both go to one place, so that order is kept
};

}  // namespace sbx
