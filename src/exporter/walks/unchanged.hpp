#pragma once

#include "exporter/walks/tree.hpp"
#include "protocol/export/planted.hpp"

namespace sbx {

// Whether `path` is an input that the job has left as it was. That goes by content, since a job can
// set any mtime, and a write through a mapping changes none.
bool is_unchanged_input(const Planted& planted, Tree& out, const std::string& path);

}  // namespace sbx
