// The packer writes a tree in this way, and `verify` does again to hash what is stored.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "protocol/tree_format.hpp"

namespace sbx {

struct PackRules {
  std::uint64_t max_size = UINT64_MAX;  // of the packed tree
  bool only_public = false;             // leave out what not every user may read
  std::vector<std::string> except;      // names at the top
};

// Follows no link. Returns what it left out as private or special.
std::vector<std::string> pack_tree(int directory, const PackRules& rules,
                                   const std::function<void(std::string_view)>& emit);

}  // namespace sbx
