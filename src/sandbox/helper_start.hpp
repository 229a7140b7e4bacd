// The exporter's process, from the launcher's clone to exec.
#pragma once

#include "protocol/channel.hpp"
#include "protocol/plan.hpp"

namespace sbx {

struct ExporterStart {
  const ExportRules& rules;
  int orders;   // a Channel; becomes descriptor 0
  int records;  // 1
  int log;      // 2
  int executable;
  std::vector<std::string> arguments;
};

[[noreturn]] void exec_exporter(const ExporterStart& start);

// The last steps, which the exporter takes itself once it holds the sealed /out and before it
// reads a byte of it. With -1 it may open nothing at all.
void confine_exporter_to(int out_directory);

}  // namespace sbx
