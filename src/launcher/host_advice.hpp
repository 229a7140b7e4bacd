// Why this host refuses a sandbox, and the exact fix. A failing run and `doctor` both print these.
#pragma once

#include <string>

#include "base/failure.hpp"

namespace sbx {

// `failure` is from creating the namespaces or setting them up. The cause and the fix, or "" where
// the host shows none.
std::string setup_advice(const Failure& failure);
Failure with_host_advice(const Failure& failure);

std::string kernel_advice();
std::string cgroup_advice();
std::string landlock_advice();
std::string apparmor_advice();

}  // namespace sbx
