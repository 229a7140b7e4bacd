// Why this host refuses a sandbox, and the exact fix. A failing run and `doctor` both print these.
#pragma once

#include <string>

#include "base/failure.hpp"

namespace sbx {

// `failure` is from creating the namespaces or setting them up. Returns it with the cause and the
// fix added, where the host shows one.
Failure with_host_advice(const Failure& failure);

std::string cgroup_advice();
std::string landlock_advice();
std::string apparmor_advice();

}  // namespace sbx
