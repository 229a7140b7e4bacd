#include "launcher/streams/console.hpp"

#include <poll.h>

#include <array>
#include <cstdlib>

#include "base/files.hpp"
#include "base/format.hpp"
#include "base/text.hpp"

namespace sbx {
namespace {

bool colour_is_welcome() {
  const char* no_colour = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return (no_colour == nullptr || *no_colour == '\0') &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

}  // namespace

Console::Console(int output_stream, int error_stream) : errors_(error_stream) {
  const FileStatus output = status_of(output_stream);
  const FileStatus errors = status_of(error_stream);
  if (!is_same_file(output, errors)) own_output_.emplace(output_stream);
}

void Console::say(std::string_view text, Tone tone) {
  const bool coloured = tone != Tone::kPlain && errors_.is_terminal() && colour_is_welcome();
  for (const std::string_view line : split(text, '\n')) {
    const std::string safe = escaped(line);
    errors_.write_line(
        coloured ? formatted("sbx-exec: \x1b[{}m{}\x1b[0m", tone == Tone::kGood ? 32 : 31, safe)
                 : "sbx-exec: " + safe);
  }
}

// Both at once: a caller may read either one to its end before it looks at the other.
bool Console::flush(Nanoseconds deadline) {
  const auto wanted = [](const Sink& sink) {
    return pollfd{.fd = sink.backlog() > 0 ? sink.descriptor() : -1, .events = POLLOUT};
  };
  while (output().backlog() + errors_.backlog() > 0) {
    std::array writable = {wanted(output()), wanted(errors_)};
    const timespec timeout = to_timespec(deadline - now());
    if (ppoll(writable.data(), writable.size(), &timeout, nullptr) == 0) return false;
    output().pump();
    errors_.pump();
  }
  return true;
}

}  // namespace sbx
