// Answers the calls that the job's filter denies, and counts them. None is ever let through.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sbx {

struct Denial {
  std::string syscall;
  std::string detail;  // from the call's number arguments; the job's memory is never read
  std::uint64_t count = 0;
};

// Call it when `listener` polls readable. `denials` stays bounded.
void answer_denial(int listener, std::vector<Denial>& denials);

}  // namespace sbx
