// What the launcher tells the exporter.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "protocol/export/rules.hpp"

namespace sbx {

struct ExportOrder {
  ExportRules rules;
  std::vector<std::string> planted_links;  // NAME, planted as /out/NAME -> /in/NAME
  std::vector<std::string> planted_directories;
  bool out_full = false;
};

std::string encode_order(const ExportOrder& order);
// Throws a Failure unless `bytes` is exactly one order.
ExportOrder decode_order(std::string_view bytes);

}  // namespace sbx
