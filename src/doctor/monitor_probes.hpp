// What the monitor can count on this host. Run each as a sandbox's init; it returns a clause.
#pragma once

#include <string>

namespace sbx {

std::string try_monitor_memory();
std::string try_monitor_cpu_time();

}  // namespace sbx
