// The last step of building an image.
#pragma once

#include <string>

namespace sbx::vm {

// `directory` holds kernel, initrd and root. Adds a snapshot for the machine of each built-in
// profile under emulation, and under KVM too if asked. Returns the digest that pins it all.
std::string finish_image(const std::string& directory, bool with_kvm);

}  // namespace sbx::vm
