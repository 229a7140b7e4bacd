// The last step of building an image.
#pragma once

#include <string>
#include <vector>

namespace sbx::vm {

// Its DIRECTORY holds kernel, initrd and root. Adds a snapshot for the machine of each built-in
// profile under emulation, and under KVM too if asked. Prints the digest that pins it all.
int finish_image_command(const std::vector<std::string>& arguments);

}  // namespace sbx::vm
