// What the launcher tells the exporter.
#pragma once

#include <string>
#include <vector>

#include "protocol/codec.hpp"
#include "protocol/export/rules.hpp"

namespace sbx {

struct ExportOrder {
  ExportRules rules;
  std::vector<std::string> planted_links;  // NAME, planted as /out/NAME -> /in/NAME
  std::vector<std::string> planted_directories;
  bool out_full = false;
};

template <typename Codec>
void members(Codec& codec, ExportOrder& order) {
  ExportRules& rules = order.rules;
  codec(rules.allow, rules.require, rules.unlisted, rules.partial, rules.when, rules.opaque,
        rules.max_files, rules.max_file_size, rules.max_total, rules.max_depth, rules.csv.max_rows,
        rules.csv.max_line, rules.csv.formulas, rules.csv.header);
  codec(order.planted_links, order.planted_directories, order.out_full);
}

}  // namespace sbx
