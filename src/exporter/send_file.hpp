#pragma once

#include <string>

#include "base/files.hpp"
#include "exporter/walks/tree.hpp"
#include "protocol/export/records.hpp"
#include "protocol/export/rules.hpp"

namespace sbx {

// A regular file that export.allow lists, as the walk saw it.
struct Candidate {
  std::string path;
  FileStatus status;
};

// Reads the file once, sends those bytes while it validates them, and then sends its verdict.
void send_file(Tree& out, const Candidate& candidate, const ExportRules& rules,
               RecordWriter& records);

}  // namespace sbx
