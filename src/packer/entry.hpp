// sbx-exec __pack: the job of a preparation. It runs inside the sandbox, with no more trust than
// the installer that it starts.
#pragma once

#include <string>
#include <vector>

namespace sbx {

int packer_main(const std::vector<std::string>& arguments);

}  // namespace sbx
