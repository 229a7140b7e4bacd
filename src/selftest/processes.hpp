// The processes that selftest starts, and what it can see of their descendants.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/process/child.hpp"

namespace sbx::selftest {

// From here on the signals that end a command are only noted, so that selftest can tidy up first.
void note_interruptions();
// The signal that was noted, or 0.
int interruption();

// Its exit code, the name of the signal that killed it, or "running".
std::string ending_of(Child& child);

struct Descendant {
  pid_t pid;
  pid_t parent;
  bool zombie;

  [[nodiscard]] std::string name() const;
};
// Parents come before their children.
std::vector<Descendant> descendants_of(pid_t ancestor);

}  // namespace sbx::selftest
