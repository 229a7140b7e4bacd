// The job in a disposable virtual machine, and its files through the exporter.
#pragma once

#include "launcher/backend.hpp"
#include "launcher/vm/machine/machine_plan.hpp"

namespace sbx::vm {

// `machine_plan` outlives the backend.
BackendFactory vm_backend(const MachinePlan& machine_plan);

}  // namespace sbx::vm
