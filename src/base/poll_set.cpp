#include "base/poll_set.hpp"

#include <unistd.h>

#include "base/failure.hpp"

namespace sbx {

void PollSet::add(std::function<pollfd()> wanted, std::function<void(short)> serve) {
  sources_.emplace_back(std::move(wanted), std::move(serve));
}

void PollSet::on_readable(int descriptor, const std::function<void()>& serve) {
  add([descriptor] { return pollfd{descriptor, POLLIN}; }, [serve](short) { serve(); });
}

bool PollSet::wait(Nanoseconds until) const {
  std::vector<pollfd> watched;
  for (const auto& [wanted, serve] : sources_) watched.push_back(wanted());
  const timespec timeout = to_timespec(until - now());
  const auto ready =
      check(TEMP_FAILURE_RETRY(ppoll(watched.data(), watched.size(), &timeout, nullptr)), "wait");
  for (std::size_t at = watched.size(); at-- > 0;) {
    if (watched[at].revents != 0) sources_[at].second(watched[at].revents);
  }
  return ready > 0;
}

}  // namespace sbx
