// What the counts of pipes and sockets have in common.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdint>

namespace sbx {

// Memory whose size the kernel tells only in part.
struct Held {
  std::uint64_t least = 0;
  std::uint64_t most = 0;

  Held& operator+=(const Held& other) {
    least += other.least;
    most += other.most;
    return *this;
  }
};

// The buffers that the job has ever made larger than the default.
struct Enlarged {
  std::uint64_t count = 0;
  std::uint64_t largest = 0;

  void add(std::uint64_t size) {
    ++count;
    largest = std::max(largest, size);
  }
};

// The kernel's structures for one pipe or socket.
constexpr std::uint64_t kBookkeeping = 2048;
// A socket allocates pages in blocks, and a reference to one byte holds a whole block.
constexpr std::uint64_t kSocketBlock = 32U << 10U;

inline std::uint64_t page_bytes() { return static_cast<std::uint64_t>(getpagesize()); }

}  // namespace sbx
