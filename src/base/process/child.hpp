// A child process, held by a pidfd so that no other process can be mistaken for it.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"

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

  // Once it is reaped: the signal that ended it, or 0 if it exited.
  [[nodiscard]] int fatal_signal() const { return fatal_signal_; }

 protected:
  Child() = default;
  // Takes hold of a child that nobody has reaped, or else ends it.
  void adopt(pid_t pid);

 private:
  pid_t pid_ = -1;
  Fd pidfd_;
  std::optional<int> status_;
  int fatal_signal_ = 0;
};

struct ChildProgram {
  std::vector<std::string> command;  // starts with a path
  std::array<int, 3> streams{STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
  int passed = -1;  // a further descriptor, which keeps its number
};

// A child that outlives neither this object nor this process.
class TiedChild : public Child {
 public:
  // Safe among threads. It is ended with SIGKILL, and has a session of its own, so that a Ctrl-C
  // reaches only its parent.
  explicit TiedChild(const ChildProgram& program);
  // A copy of this process, which exits 0 if `body` returns, and 1 with a message if it throws. It
  // is asked to end with SIGTERM, so that it can tidy up.
  explicit TiedChild(const std::function<void()>& body);
  TiedChild(const TiedChild&) = delete;
  TiedChild& operator=(const TiedChild&) = delete;
  ~TiedChild();

  void send(int signal) const;
  // As reap(), however long it takes.
  int wait() { return reap(INT64_MAX).value_or(-1); }

 private:
  int parting_signal_;
  Pipe lifeline_;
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
