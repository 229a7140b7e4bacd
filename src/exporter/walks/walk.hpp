#pragma once

#include "exporter/walks/tree.hpp"
#include "protocol/export/order.hpp"

namespace sbx {

// Judges every entry of `out_directory`, which may be an O_PATH descriptor, and writes the whole
// record stream to `stream`. It holds one descriptor of its own at a time.
void export_tree(int out_directory, const ExportOrder& order, int stream);
void export_tree(Tree& out, const ExportOrder& order, int stream);

}  // namespace sbx
