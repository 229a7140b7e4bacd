// Chooses between a subcommand and a run.
#pragma once

#include <string>
#include <vector>

namespace sbx {

// sbx-exec itself refused or failed.
constexpr int kExitRefused = 125;

// `arguments` are without argv[0]. Returns the exit code.
int dispatch(const std::vector<std::string>& arguments);

// Those that --help lists.
std::vector<std::string> subcommand_names();

// Each gets the arguments after its name. A Failure is printed and becomes kExitRefused.
int profile_command(const std::vector<std::string>& arguments);
int selftest_command(const std::vector<std::string>& arguments);

}  // namespace sbx
