// The processes that selftest starts, and what it can see of their descendants.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/fd.hpp"
#include "selftest/step.hpp"

namespace sbx::selftest {

// From here on the signals that end a command are only noted, so that selftest can tidy up first.
void note_interruptions();
// The signal that was noted, or 0.
int interruption();

class Child {
 public:
  // Forks. The child exits with 0 if `body` returns, and is sent SIGTERM if its parent dies.
  explicit Child(const std::function<void()>& body);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  // Asks it to end, then makes it.
  ~Child();

  [[nodiscard]] pid_t pid() const { return pid_; }
  // Waits that long at most.
  bool ended(Nanoseconds wait = 0);
  // Once it has ended: its exit code, or the name of the signal that killed it.
  [[nodiscard]] std::string ending() const;
  void send(int signal_number) const;

 private:
  pid_t pid_;
  Fd handle_;
  std::optional<int> status_;
};

// Replaces this process by sbx-exec, with these descriptors as its standard streams.
[[noreturn]] void become_tool(Words arguments, int input, int output, int errors);

struct Descendant {
  pid_t pid;
  pid_t parent;
  bool zombie;

  [[nodiscard]] std::string name() const;
};
// Parents come before their children.
std::vector<Descendant> descendants_of(pid_t ancestor);

}  // namespace sbx::selftest
