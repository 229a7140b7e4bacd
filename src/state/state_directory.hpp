// Where the journal, the slots and the audit log live.
#pragma once

#include <string>

#include "base/fd.hpp"

namespace sbx {

// Where it is or would be. Creates nothing.
std::string state_directory_path();

// With kLookOnly nothing is created, and the descriptor of what is missing is -1.
enum class StateAccess { kCreate, kLookOnly };

class StateDirectory {
 public:
  // Creates what is missing, and refuses a directory that another user could change.
  explicit StateDirectory(std::string path = state_directory_path(),
                          StateAccess access = StateAccess::kCreate);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] int get() const { return directory_.get(); }
  // Holds one journal for each open attempt.
  [[nodiscard]] int attempts() const { return attempts_.get(); }

 private:
  std::string path_;
  Fd directory_;
  Fd attempts_;
};

// Excludes other processes for a moment. The kernel releases it if the holder dies.
class DirectoryLock {
 public:
  explicit DirectoryLock(int directory);
  DirectoryLock(const DirectoryLock&) = delete;
  DirectoryLock& operator=(const DirectoryLock&) = delete;
  ~DirectoryLock();

 private:
  int directory_;
};

}  // namespace sbx
