// A child process that cannot outlive its Child object, nor this server however it ends.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/files.hpp"

namespace sbx::serve {

class Child {
 public:
  // Standard input is empty. The child has its own session, so a Ctrl-C reaches only the server.
  Child(const std::vector<std::string>& arguments, int output, int errors);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  // Readable once the child has ended.
  [[nodiscard]] int descriptor() const { return process_.get(); }
  void send(int signal) const;
  // The exit code, or minus the signal that ended it.
  int wait();

 private:
  Pipe lifeline_;
  Fd process_;
  pid_t pid_ = -1;  // until it is reaped
};

}  // namespace sbx::serve
