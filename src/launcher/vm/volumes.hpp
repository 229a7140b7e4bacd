// An attempt's two volumes. They are files in memory, so nothing of them outlives the launcher.
#pragma once

#include "launcher/spawn/staging.hpp"
#include "launcher/vm/machine/machine_plan.hpp"

namespace sbx::vm {

// All zeroes, and costing nothing until it is written. It cannot grow.
Fd empty_volume(std::uint64_t size);
// From here on nobody can change it, through any descriptor. Returns one that is read-only.
Fd seal_volume(int volume);

struct InputVolume {
  Fd file;  // sealed
  std::vector<StagedInput> inputs;
  std::uint64_t order_offset = 0;
  std::uint64_t order_length = 0;
};

InputVolume write_input_volume(const MachinePlan& machine_plan, const Deadline& deadline);

}  // namespace sbx::vm
