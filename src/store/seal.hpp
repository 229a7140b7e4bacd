// The cheap check of a stored tree: what the kernel said of every entry when it was stored.
//
// No write, chmod, link or rename leaves the ctime alone, and only the clock can set it. A
// directory's ctime covers its list of names, so the check reads no directory.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace sbx {

std::string seal_of(int tree);

// The first path whose metadata is no longer as in `seal`. Throws if that is not a whole seal.
std::optional<std::string> first_change(int tree, std::string_view seal);

}  // namespace sbx
