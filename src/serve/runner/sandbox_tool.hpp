// sbx-exec, which the server knows only by its command line and by what it prints.
#pragma once

#include <string>
#include <vector>

#include "serve/model.hpp"

namespace sbx::serve {

struct RunOrder {
  std::string profile;
  std::vector<std::string> settings;
  std::vector<std::string> inputs;
  std::vector<std::string> allowlist;
  std::string bundle;
  std::string destination;
  std::string report;
  std::vector<std::string> command;
};

class SandboxTool {
 public:
  // Finds sbx-exec beside this program, or else on PATH. `settings` apply to every profile.
  SandboxTool(std::string backend, std::vector<std::string> settings, std::int64_t slots);

  [[nodiscard]] const std::string& backend() const { return backend_; }
  [[nodiscard]] std::vector<std::string> command_line(const RunOrder& order) const;

  // Runs one of its other commands, and returns the output. Throws unless it exits 0 in time.
  [[nodiscard]] std::string ask(std::vector<std::string> arguments) const;
  [[nodiscard]] std::string show_profile(const std::string& profile) const;

  struct Finished {
    int code;
    std::string output;
    std::string errors;
  };
  static Finished run_to_end(const std::vector<std::string>& command_line);

 private:
  std::string program_;
  std::string backend_;
  std::vector<std::string> settings_;
  std::int64_t slots_;
};

}  // namespace sbx::serve
