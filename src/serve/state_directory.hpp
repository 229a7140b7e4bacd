// The directory given by --state: serve.db, and work/ for attempts in progress.
#pragma once

#include <string>

#include "base/fd.hpp"

namespace sbx::serve {

class StateDirectory {
 public:
  enum class IfMissing { kCreate, kFail };
  // Throws if anyone but its owner, the caller, could change it.
  StateDirectory(const std::string& path, IfMissing if_missing);

  // Held until the descriptor is closed. Throws if another server has it.
  [[nodiscard]] Fd lock_for_serving() const;

  [[nodiscard]] std::string database() const { return path_ + "/serve.db"; }
  [[nodiscard]] std::string work() const { return path_ + "/work"; }

 private:
  std::string path_;
};

}  // namespace sbx::serve
