#pragma once

#include <vector>

#include "exporter/formats/validators.hpp"
#include "exporter/send_file.hpp"
#include "protocol/export/order.hpp"
#include "protocol/export/records.hpp"

namespace sbx {

// Walks /out in the order of its names, and opens only inputs. Returns the regular files that are
// listed and well named; every other entry goes to `records` as rejected or ignored.
std::vector<Candidate> survey(Tree& out, const ExportOrder& order, RecordWriter& records);

Flaw too_many_files(const ExportRules& rules);

}  // namespace sbx
