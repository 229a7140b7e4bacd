// Reads the inputs with the caller's authority, into one memory file that init unpacks.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "launcher/deadline.hpp"
#include "protocol/plan.hpp"

namespace sbx {

struct StagedInput {
  std::string path;
  std::uint64_t length;
  std::string sha256;  // of the very bytes that the job gets
};

std::vector<StagedInput> stage_inputs(const std::vector<Input>& inputs, int copy,
                                      const Deadline& deadline);

}  // namespace sbx
