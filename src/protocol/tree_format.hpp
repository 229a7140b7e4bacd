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
#include <string_view>

namespace sbx {

constexpr const char* kPackedTree = "tree.pack";  // in the packer's /out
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

}  // namespace sbx
