// What `doctor` says of the vm backend.
#pragma once

#include "doctor/host_probes.hpp"
#include "policy/profile/profile.hpp"

namespace sbx::vm {

// It starts no machine: `selftest --backend vm` does.
std::vector<Finding> diagnose(const VmSettings& settings);

}  // namespace sbx::vm
