// Two checks put the exporter to work without a job. The ledger starts them as subcommands.
#pragma once

#include <string>
#include <vector>

namespace sbx::selftest {

// Has it try to break out, and to read the files that `arguments` name. Prints what came of each.
int exporter_drill_command(const std::vector<std::string>& arguments);
// Gives it a file as if a guest had written it, and prints what `standard` would deliver.
int volume_drill_command(const std::vector<std::string>& arguments);

}  // namespace sbx::selftest
