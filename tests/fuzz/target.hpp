// Each fuzzer is one file that defines `fuzz`. Sanitizers watch it, and so does `require`.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "base/failure.hpp"

void fuzz(std::string_view input);

inline void require(bool property, const char* name) {
  if (property) return;
  std::fprintf(stderr, "broken property: %s\n", name);
  std::abort();
}

// Whether `action` ran without a Failure, which is how a parser refuses its input.
template <typename Action>
bool succeeds(Action action) {
  try {
    action();
    return true;
  } catch (const sbx::Failure&) {
    return false;
  }
}

// NOLINTNEXTLINE(misc-definitions-in-headers): a fuzzer includes this once
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
