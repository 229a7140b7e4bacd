// The processes that selftest starts, and what it can see of their descendants.
#pragma once

#include <sys/types.h>

#include <functional>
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

// What `body` returns in a child. `meanwhile` is called now and then until that has ended. Every
// failure is without errno: a step that could not be taken must not look like one that was refused.
std::string ask_child(const std::function<std::string()>& body,
                      const std::function<void(TiedChild&)>& meanwhile = {});

struct Descendant {
  pid_t pid;
  pid_t parent;
  bool zombie;

  [[nodiscard]] std::string name() const;
};
// Parents come before their children.
std::vector<Descendant> descendants_of(pid_t ancestor);

}  // namespace sbx::selftest
