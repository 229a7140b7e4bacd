// The throw-away directories of one selftest's checks.
#pragma once

#include <string>

namespace sbx::selftest {

class CheckDirectories {
 public:
  CheckDirectories();
  CheckDirectories(const CheckDirectories&) = delete;
  CheckDirectories& operator=(const CheckDirectories&) = delete;
  ~CheckDirectories();

  // A new directory that holds only `probe`, a copy of this binary. As an input it reaches the job
  // from wherever the binary itself lies.
  std::string new_directory();

 private:
  std::string path_;
  unsigned made_ = 0;
};

}  // namespace sbx::selftest
