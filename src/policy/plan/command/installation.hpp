// Recognises an interpreter's installation (venv, pyenv, conda, uv, nvm) by reading files only.
#pragma once

#include <string>
#include <vector>

#include "policy/plan/job_root.hpp"

namespace sbx {

// Whether `program` sits in the `bin` of an installation.
bool is_installed(const std::string& program);

struct SharedProgram {
  std::string real_path;
  std::vector<std::string> prefixes;
};

// Makes `program` work in the job by the same absolute path: every link on its way, and the
// installations that it belongs to, or else the file alone.
SharedProgram share_program(const std::string& program, JobRoot& root);

}  // namespace sbx
