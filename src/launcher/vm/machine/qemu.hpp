// All that is specific to QEMU.
#pragma once

#include <string>

#include "launcher/vm/machine/machine.hpp"

namespace sbx::vm {

// Its path without links. Throws with what to install.
std::string find_qemu();

// Its executable, command line and root: itself, its libraries and firmware, and the image.
// Its standard output is the guest's console.
void plan_qemu(const Machine& machine, const Wiring& wiring, SandboxPlan& plan);

// Writes the machine's state to `file`. `management` is our end of Wiring::management.
void save_snapshot(int management, int file, Nanoseconds deadline);

}  // namespace sbx::vm
