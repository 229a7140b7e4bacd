// Entering the AppArmor confinement that profiles/apparmor ships.
#pragma once

#include <string>
#include <string_view>

namespace sbx {

// Whether this process runs under the enforcing `sbx-exec` profile. `proc` is a /proc.
bool under_own_apparmor_profile(int proc);

// Confines this process as `role`, "job" or "exporter", and returns the label that it reads back.
// Without our profile it returns "". Call it before setting no_new_privs, which forbids hats.
std::string enter_apparmor(int host_proc, std::string_view role);

}  // namespace sbx
