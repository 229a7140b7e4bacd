// The directory given by --state: serve.db, and work/ for attempts in progress.
#pragma once

#include <string>

namespace sbx::serve {

struct StateDirectory {
  std::string database;
  std::string work;
};

enum class IfMissing { kCreate, kFail };
// Throws if anyone but its owner, the caller, could change it.
StateDirectory state_directory_at(const std::string& path, IfMissing if_missing);

}  // namespace sbx::serve
