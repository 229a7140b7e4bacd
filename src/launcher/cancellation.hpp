// SIGINT, SIGTERM and SIGHUP as events, so that the launcher cleans up before it dies of one.
#pragma once

#include <csignal>
#include <functional>

#include "base/fd.hpp"

namespace sbx {

class CancelSignals {
 public:
  // Also undoes whatever else the caller did to signals that the launcher depends on.
  CancelSignals();

  [[nodiscard]] int descriptor() const { return pending_.get(); }
  // The next signal that has come, or 0.
  [[nodiscard]] int take() const;
  // From here on they kill, as they would any program.
  void restore() const;
  // They kill only during `step`, which may block, and must leave nothing to clean up.
  void die_of_any_during(const std::function<void()>& step) const;

 private:
  sigset_t signals_{};
  Fd pending_;
};

// So that a shell or make sees the signal, and stops too.
[[noreturn]] void die_of(int signal);

}  // namespace sbx
