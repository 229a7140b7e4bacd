// The only code on the host that reads what an installer or an archive produced.
#pragma once

#include <string>

#include "protocol/tree_format.hpp"

namespace sbx {

struct TreeFacts {
  std::string sha256;
  std::uint64_t entries = 0;
  std::uint64_t bytes = 0;  // of the packed tree
};

// Trusts nothing in `packed`. Writes only below `directory`, which is empty, and throws a Failure
// at anything that pack_tree would not have written.
TreeFacts unpack_tree(int packed, int directory, std::uint64_t max_size);

}  // namespace sbx
