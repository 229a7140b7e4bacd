#pragma once

#include <string>
#include <utility>
#include <vector>

#include "protocol/export/rules.hpp"

inline sbx::ExportRules rules_allowing(std::vector<std::string> allow) {
  return {.allow = std::move(allow),
          .partial = true,
          .max_files = 8,
          .max_file_size = 1U << 20U,
          .max_total = 2U << 20U,
          .max_depth = 3,
          .csv = {.max_rows = 1'000'000, .max_line = 8192}};
}
