// Reads the inputs with the caller's authority, into one parcel that init unpacks.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "protocol/plan.hpp"

namespace sbx {

struct StagedInput {
  std::string path;
  std::uint64_t length;
  std::string sha256;  // of the very bytes that the job gets
};

std::vector<StagedInput> stage_inputs(const std::vector<Input>& inputs, int parcel,
                                      Nanoseconds deadline);

}  // namespace sbx
