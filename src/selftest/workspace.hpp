// The throw-away directory of one selftest.
#pragma once

#include <string>

namespace sbx::selftest {

class Workspace {
 public:
  Workspace();
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

  // A new directory that holds only `probe`, a copy of this binary. As an input it reaches the job
  // from wherever the binary itself lies.
  std::string new_directory();

 private:
  std::string path_;
  unsigned directories_ = 0;
};

}  // namespace sbx::selftest
