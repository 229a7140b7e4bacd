// sbx.tree.v1: a tree of files as one byte string, with exactly one spelling. Its SHA-256 is the
// tree's digest. It has no way to express an owner, a time, a setuid bit or a device.
//
//   tree   = "sbx.tree.v1\n" record* end
//   record = kind(1) name length(1) size(8, low byte first) name content(size)
//
// A directory's record is followed by those of its entries, sorted by name, and then by an end.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace sbx {

constexpr std::string_view kTreeMagic = "sbx.tree.v1\n";
constexpr std::size_t kTreeHeaderSize = 10;
constexpr std::size_t kDeepestTree = 100;
constexpr std::size_t kLongestTreePath = 2048;  // also of a link's target
constexpr std::uint64_t kMostTreeEntries = 500'000;

enum class TreeRecord : char {
  kDirectory = 'd',
  kFile = 'f',
  kProgram = 'x',  // a file that may be executed
  kLink = 'l',     // its content is the target
  kEnd = 'e',      // of the open directory; no name and no content
};

struct PackRules {
  std::uint64_t max_size = UINT64_MAX;  // of the packed tree
  bool only_public = false;             // leave out what not every user may read
  std::vector<std::string> except;      // names at the top
};

// Follows no link. Returns what it left out as private or special.
std::vector<std::string> pack_tree(int directory, const PackRules& rules,
                                   const std::function<void(std::string_view)>& emit);

struct TreeFacts {
  std::string sha256;
  std::uint64_t entries = 0;
  std::uint64_t bytes = 0;  // of the packed tree
};

// Trusts nothing in `packed`. Writes only below `directory`, which is empty, and throws a Failure
// at anything that pack_tree would not have written.
TreeFacts unpack_tree(int packed, int directory, std::uint64_t max_size);

}  // namespace sbx
