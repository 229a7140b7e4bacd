// The one way to wait for several descriptors. It is a value: a phase that has further sources
// adds them to a copy, and they end with that.
#pragma once

#include <poll.h>

#include <functional>
#include <vector>

#include "base/clock.hpp"

namespace sbx {

class PollSet {
 public:
  // `wanted` is asked before each wait, and sits it out by giving a negative descriptor.
  void add(std::function<pollfd()> wanted, std::function<void(short events)> serve);
  void on_readable(int descriptor, const std::function<void()>& serve);

  // Serves all that is ready, the latest source first. False if nothing was by `until`.
  bool wait(Nanoseconds until) const;  // NOLINT(modernize-use-nodiscard): `until` may be a tick

 private:
  std::vector<std::pair<std::function<pollfd()>, std::function<void(short)>>> sources_;
};

}  // namespace sbx
