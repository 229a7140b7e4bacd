// The sole right to rename files in some directories. It is held in the kernel, on the directories
// themselves, so it binds every user and every state directory, and ends with its holder.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "base/clock.hpp"
#include "base/fd.hpp"

namespace sbx {

// Waits that long for another holder, or throws to give up.
using Pause = std::function<void(Nanoseconds)>;
// Throws `busy` once `patience` is spent.
Pause pause_for_at_most(Nanoseconds patience);

// Each of `directories` and all above them. They are absolute.
std::set<std::string> with_ancestors(const std::set<std::string>& directories);

class Turn {
 public:
  // Takes all or none, and holds none while it pauses, so no two can wait for each other. The
  // directories are absolute and without links, and need not exist.
  Turn(const std::set<std::string>& directories, const Pause& pause);

 private:
  void claim(const std::set<std::string>& directories);
  [[nodiscard]] bool is_contested(const std::set<std::string>& directories) const;

  std::map<std::pair<dev_t, ino_t>, Fd> claims_;
};

}  // namespace sbx
