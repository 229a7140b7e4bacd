// From COMMAND to what is executed in the sandbox, with all that it needs there.
#pragma once

#include <string>
#include <vector>

#include "policy/plan/job_root.hpp"

namespace sbx {

struct Launch {
  std::string executable;
  std::vector<std::string> arguments;
  std::string real_path;                 // of COMMAND on the host
  std::vector<std::string> programs;     // COMMAND, its #! chain and its loader
  std::vector<std::string> directories;  // where those lie, for the job's PATH
  std::vector<std::string> notes;        // how each was chosen
};

// Whether COMMAND is a file of the caller's directory that is to be copied like any other argument.
bool is_staged_command(const std::string& command);

// Adds the programs and their installations to `root`, except for a `staged` COMMAND itself.
Launch plan_launch(const std::vector<std::string>& command, bool staged, JobRoot& root);

}  // namespace sbx
