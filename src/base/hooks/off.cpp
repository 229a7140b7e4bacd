#include "base/hooks.hpp"

namespace sbx::hooks {

bool available() { return false; }
bool faulty(std::string_view /*step*/) { return false; }
void reach(std::string_view /*step*/) {}
bool weakened(std::string_view /*layer*/) { return false; }
std::vector<std::string> environment() { return {}; }

}  // namespace sbx::hooks
