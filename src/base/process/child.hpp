// A child process, held by a pidfd so that no other process can be mistaken for it.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/fd.hpp"

namespace sbx {

class Child {
 public:
  // Runs `body`, which must not return, in a copy of this process with new `namespaces`.
  Child(int namespaces, const std::function<void()>& body);

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] int pidfd() const { return pidfd_.get(); }

  // Its exit code, or 128 + its signal. Empty if it is still there at `deadline`.
  std::optional<int> reap(Nanoseconds deadline);

  // Kills it, with three retries within `budget`. When PID 1 of a namespace is reaped, the kernel
  // has already ended every other process in it.
  bool kill_and_reap(Nanoseconds budget);

 private:
  pid_t pid_;
  Fd pidfd_;
  std::optional<int> status_;
};

// Default dispositions and an empty mask, whatever the caller had.
void reset_signals();
void unblock_signals();

// Makes `standard` descriptors 0, 1 and 2, and closes everything else but `kept`.
void keep_only(const std::vector<int>& standard, std::vector<int> kept);

// Runs a host program of the operator's or the system's, with no input and `output` for both of
// its streams. Returns whether it exited 0 in time.
bool run_host_program(const std::vector<std::string>& command,
                      const std::vector<std::string>& further_environment, int output,
                      Nanoseconds budget);

}  // namespace sbx
