// Finds the program that the caller's shell would run, without running anything.
#pragma once

#include <string>

#include "base/failure.hpp"

namespace sbx {

// The command cannot be executed (126), or was not found (127).
class CommandFailure : public Failure {
 public:
  static constexpr int kNotExecutable = 126;
  static constexpr int kNotFound = 127;

  CommandFailure(int exit_code, const std::string& message)
      : Failure(message), exit_code_(exit_code) {}
  [[nodiscard]] int exit_code() const { return exit_code_; }

 private:
  int exit_code_;
};

struct FoundProgram {
  std::string path;    // absolute, with its links: a venv is known by the path that starts it
  std::string reason;  // how it was chosen, if not simply by its path
  // Only of a program in a bundle or an image, whose `path` is the job's:
  std::string real_path{};  // in the job too
  std::string source{};     // the file on the host
};

// `name` is a path, or a name on the caller's PATH. A pyenv shim gives way to what it would start.
FoundProgram find_program(const std::string& name);

}  // namespace sbx
