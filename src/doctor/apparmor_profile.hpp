// The AppArmor profile of profiles/apparmor, for a binary that no package has installed.
#pragma once

#include <string>
#include <vector>

namespace sbx {

// The variant that this host's parser takes, attached to `binaries` as well as the installed paths.
std::string apparmor_profile_for(const std::vector<std::string>& binaries);

}  // namespace sbx
